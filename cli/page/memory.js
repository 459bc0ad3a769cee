// The chart of live tensors. Each span has a bar, which lasts until the next one starts.

class MemoryChart {
  static MARGIN = { left: 76, right: 16, top: 10, bottom: 22 };

  constructor(canvas, readout, view) {
    Object.assign(this, { canvas, view });
    this.repaint = paintedBy(canvas, (context, frame) => this.paint(context, frame));
    const end = largest(spans, (span) => span.end);
    const axes = [
      { title: "by time", starts: [...spans.map((span) => span.start), end], label: timeText },
      { title: "by step", starts: [...spans.keys(), spans.length], label: (count) => `${Math.round(count)}` },
    ];
    offerChoice(byId("axes"), axes, (axis) => {
      this.axis = axis;
      this.repaint();
    });
    const subjectOf = (span) => span && (span.members[0].region ?? span.members.at(-1));
    canvas.onclick = (event) => view.select(subjectOf(this.spanAt(event)));
    canvas.onpointerleave = () => (readout.textContent = "");
    canvas.onpointermove = (event) => {
      const span = this.spanAt(event);
      readout.textContent = span ? `${bytesText(span.liveBytes)} at ${timeText(span.start)} · ${subjectOf(span).name}` : "";
    };
  }

  pixelOf(value) {
    const { left, right } = MemoryChart.MARGIN;
    return left + ((this.canvas.clientWidth - left - right) * value) / (this.axis.starts.at(-1) || 1);
  }

  spanAt({ offsetX }) {
    return spans[this.axis.starts.findIndex((start) => this.pixelOf(start) > offsetX) - 1];
  }

  paint(context, { width, height, colour }) {
    const { left, right, top, bottom } = MemoryChart.MARGIN;
    const { starts, label } = this.axis;
    const floor = height - bottom;
    const heightOf = (bytes) => ((floor - top) * bytes) / (peakBytes || 1);
    for (const bytes of new Set([0, peakBytes / 2, peakBytes])) {
      context.fillStyle = colour("--line");
      context.fillRect(left, floor - heightOf(bytes), width - left - right, 1);
      drawText(context, bytesText(bytes), left - 8, floor - heightOf(bytes), { colour: colour("--faint"), align: "right" });
    }
    for (const part of [0, 0.25, 0.5, 0.75, 1]) {
      const value = part * starts.at(-1);
      const align = part === 0 ? "left" : part === 1 ? "right" : "center";
      drawText(context, label(value), this.pixelOf(value), floor + 12, { colour: colour("--faint"), align });
    }
    const drawBars = (wanted, colourFor, leastWidth) => {
      spans.forEach((span, i) => {
        if (!span.members.some(wanted)) return;
        const [from, to] = [Math.round(this.pixelOf(starts[i])), Math.round(this.pixelOf(starts[i + 1]))];
        const bar = Math.max(heightOf(span.liveBytes), 2);
        context.fillStyle = colour(colourFor(span.members[0]));
        context.fillRect(from, floor - bar, Math.max(to - from - (to - from > 5 ? 1 : 0), leastWidth), bar);
      });
    };
    drawBars((step) => !this.view.isLit(step), () => "--line", 1);
    drawBars((step) => this.view.isLit(step), (step) => colourOf(step.device), 1);
    drawBars((step) => step === this.view.selected, () => "--accent", 3);
  }
}
