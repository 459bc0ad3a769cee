// The graph, on a canvas. Only what is in view is drawn, and text only where it can be read.

class Graph {
  static READABLE_SCALE = 0.45;

  constructor(canvas, view) {
    Object.assign(this, { canvas, view }, layOut(vertices));
    this.slowest = largest(steps, (step) => step.microseconds);
    this.repaint = paintedBy(canvas, (context, frame) => this.paint(context, frame));
    this.fit();
    if (this.scale < 0.6) this.showTop();
    this.listen();
  }

  /** The point of the layout at the middle of the canvas, and the pixels to each of its units. */
  moveTo(x, y, scale = this.scale) {
    const { left, right, top, bottom } = this.bounds;
    Object.assign(this, { x: Math.min(Math.max(x, left), right), y: Math.min(Math.max(y, top), bottom), scale });
    this.repaint();
  }

  fittingScale() {
    const { left, right, top, bottom } = this.bounds;
    return Math.min(1, (0.94 * this.canvas.clientWidth) / (right - left), (0.94 * this.canvas.clientHeight) / (bottom - top));
  }

  fit() {
    const { left, right, top, bottom } = this.bounds;
    this.moveTo((left + right) / 2, (top + bottom) / 2, this.fittingScale());
  }

  showTop() {
    const first = vertices.filter((vertex) => vertex.rank < 6);
    this.moveTo(sum(first, (vertex) => vertex.x) / first.length, this.bounds.top + this.canvas.clientHeight / 2, 1);
  }

  /** Moves only if the vertex is out of sight, or too small to read. */
  reveal(vertex) {
    const readable = this.scale >= Graph.READABLE_SCALE;
    const within = (distance, size, pixels) => (Math.abs(distance) + size / 2) * this.scale < pixels / 2;
    const inSight =
      within(vertex.x - this.x, vertex.width, this.canvas.clientWidth) &&
      within(vertex.y - this.y, vertex.height, this.canvas.clientHeight);
    if (!readable || !inSight) this.moveTo(vertex.x, vertex.y, readable ? this.scale : 1);
  }

  zoom(factor, about = this) {
    const scale = Math.min(Math.max(this.scale * factor, this.fittingScale() / 2), 3);
    const kept = this.scale / scale;
    this.moveTo(about.x + (this.x - about.x) * kept, about.y + (this.y - about.y) * kept, scale);
  }

  pointOf({ offsetX, offsetY }) {
    const { clientWidth, clientHeight } = this.canvas;
    return { x: this.x + (offsetX - clientWidth / 2) / this.scale, y: this.y + (offsetY - clientHeight / 2) / this.scale };
  }

  vertexAt(event) {
    const { x, y } = this.pointOf(event);
    const slack = 2 / this.scale;
    return vertices.find((v) => Math.abs(v.x - x) < v.width / 2 + slack && Math.abs(v.y - y) < v.height / 2 + slack);
  }

  listen() {
    const { canvas } = this;
    const pan = (right, down) => this.moveTo(this.x + right / this.scale, this.y + down / this.scale);
    const pointers = new Map();
    let travelled = 0;
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      if (!pointers.size) travelled = 0;
      pointers.set(event.pointerId, event);
    };
    canvas.onpointerup = canvas.onpointercancel = (event) => pointers.delete(event.pointerId);
    canvas.onpointermove = (event) => {
      const distance = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);
      const before = pointers.get(event.pointerId);
      if (!before) {
        const vertex = this.vertexAt(event);
        canvas.title = [vertex?.name, vertex?.reason].filter(Boolean).join("\n");
        canvas.style.cursor = vertex ? "pointer" : "";
        return;
      }
      pointers.set(event.pointerId, event);
      travelled += distance(before, event);
      const other = [...pointers.values()].find((pointer) => pointer !== event);
      if (other) this.zoom(distance(event, other) / (distance(before, other) || 1), this.pointOf(other));
      else pan(before.clientX - event.clientX, before.clientY - event.clientY);
    };
    canvas.onclick = (event) => travelled < 4 && this.view.select(this.vertexAt(event));
    canvas.onwheel = (event) => {
      event.preventDefault();
      // A touchpad's pinch comes as a wheel with Ctrl, in far smaller steps than a mouse's.
      const step = Math.min(Math.max(event.deltaY, -30), 30);
      if (event.ctrlKey || event.metaKey) this.zoom(Math.exp(-step / 100), this.pointOf(event));
      else pan(event.deltaX, event.deltaY);
    };
  }

  paint(context, { width, height, colour }) {
    const { scale } = this;
    context.translate(width / 2 - this.x * scale, height / 2 - this.y * scale);
    context.scale(scale, scale);
    const [reachX, reachY] = [width / 2 / scale + BOX.width, height / 2 / scale + BOX.layerHeight];
    const inSight = (a, b = a) =>
      b.y > this.y - reachY && a.y < this.y + reachY &&
      Math.max(a.x, b.x) > this.x - reachX && Math.min(a.x, b.x) < this.x + reachX;

    const { selected } = this.view;
    // From afar the steps touch, and would hide the edges.
    const segments = scale * BOX.layerHeight < 2 ? [] : this.segments.filter(({ top, bottom }) => inSight(top, bottom));
    this.drawEdges(context, segments, colour("--edge"), Math.max(1.2, 0.5 / scale));
    if (selected?.up) this.drawEdges(context, this.edgesOf(selected), colour("--accent"), Math.max(2, 1 / scale));
    for (const vertex of vertices) {
      if (!inSight(vertex)) continue;
      context.globalAlpha = this.view.isLit(vertex) ? 1 : 0.4;
      if (scale < Graph.READABLE_SCALE) this.drawSpeck(context, vertex, colour);
      else if (vertex.port) this.drawPort(context, vertex, colour);
      else this.drawStep(context, vertex, colour);
    }
    context.globalAlpha = 1;
    if (selected?.up) this.outline(context, selected, colour("--accent"), Math.max(2.5, 2 / scale));
  }

  edgesOf(vertex) {
    const found = this.segments.filter((segment) => segment.source === vertex);
    for (let segment of vertex.up) {
      for (found.push(segment); segment.top.waypoint; found.push(segment)) segment = segment.top.up[0];
    }
    return found;
  }

  drawEdges(context, segments, colour, lineWidth) {
    Object.assign(context, { strokeStyle: colour, fillStyle: colour, lineWidth });
    const readable = this.scale >= Graph.READABLE_SCALE;
    // Edges meet a box on the side that they come from, so that their arrows stay apart.
    const towards = (item, other) => item.x + 0.35 * item.width * Math.tanh((other.x - item.x) / 400);
    for (const { top, bottom } of segments) {
      const [x0, y0] = [towards(top, bottom), top.y + top.height / 2];
      const [x1, y1] = [towards(bottom, top), bottom.y - bottom.height / 2];
      const tail = bottom.waypoint ? 0 : 6;
      context.beginPath();
      context.moveTo(x0, y0);
      context.bezierCurveTo(x0, (y0 + y1) / 2, x1, (y0 + y1) / 2 - tail, x1, y1 - tail);
      context.lineTo(x1, bottom.waypoint ? y1 + bottom.height : y1 - 1);
      context.stroke();
      if (bottom.waypoint || !readable) continue;
      context.beginPath();
      for (const [dx, dy] of [[0, 0], [-3.5, -7], [3.5, -7]]) context.lineTo(x1 + dx, y1 + dy);
      context.fill();
    }
  }

  traceBox(context, { x, y, width, height, port }) {
    context.beginPath();
    context.roundRect(x - width / 2, y - height / 2, width, height, port ? height / 2 : 5);
  }

  outline(context, vertex, colour, lineWidth) {
    this.traceBox(context, vertex);
    Object.assign(context, { strokeStyle: colour, lineWidth }).stroke();
  }

  drawSpeck(context, vertex, colour) {
    const [width, height] = [Math.max(vertex.width, 6 / this.scale), Math.max(vertex.height, 1 / this.scale)];
    context.fillStyle = colour(vertex.port ? "--edge" : colourOf(vertex.device));
    context.fillRect(vertex.x - width / 2, vertex.y - height / 2, width, height);
    context.fillStyle = colour("--heat");
    const heat = vertex.microseconds / this.slowest || 0;
    context.fillRect(vertex.x - width / 2, vertex.y + height / 4, width * heat, height / 4);
  }

  drawPort(context, port, colour) {
    this.traceBox(context, port);
    context.fillStyle = colour("--line");
    context.fill();
    drawText(context, port.name, port.x, port.y, { colour: colour("--text"), font: "12px", align: "center", room: port.width - 20 });
    this.drawShape(context, port, colour);
  }

  drawStep(context, step, colour) {
    const [left, top, right] = [step.x - step.width / 2, step.y - step.height / 2, step.x + step.width / 2];
    context.save();
    this.traceBox(context, step);
    context.clip();
    const band = (name, y, width, height) => Object.assign(context, { fillStyle: colour(name) }).fillRect(left, y, width, height);
    band("--panel", top, step.width, step.height);
    // A view, or a step that was run while planning, takes no time and should not catch the eye.
    const idle = step.device === "cpu" && !step.microseconds;
    band(idle ? "--line" : colourOf(step.device), top, step.width, 21);
    band("--heat", top + step.height - 4, (step.width * step.microseconds) / this.slowest, 4);
    context.restore();
    this.outline(context, step, colour(idle ? "--edge" : colourOf(step.device)), 1);

    const line = (y, label, labelStyle, figure, figureColour) => {
      const taken = drawText(context, figure, right - 7, y, { colour: figureColour, align: "right" });
      drawText(context, label, left + 7, y, { ...labelStyle, room: step.width - 20 - taken });
    };
    const time = step.microseconds > 0 ? timeText(step.microseconds) : "";
    const rate = step.rate ? `${rateText(step.rate)} GF/s` : "";
    line(top + 11.5, step.op, { colour: idle ? colour("--text") : "#fff", font: "600 12px" }, time, "#fff");
    line(top + 32.5, step.name, { colour: colour("--faint") }, rate, colour("--text"));
    const badge = step.region ? `R${step.region.number}` : "";
    drawText(context, badge, left + 2, top - 7, { colour: colour("--faint"), font: "600 10px" });
    this.drawShape(context, step, colour);
  }

  drawShape(context, vertex, colour) {
    const text = vertex.to.length ? (vertex.outputs[0].shape?.join("×") ?? "") : "";
    const style = { colour: colour("--faint"), font: "10px", room: 150, halo: colour("--ground") };
    drawText(context, text, vertex.x + 7, vertex.y + vertex.height / 2 + 10, style);
  }
}
