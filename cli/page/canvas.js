// What the graph and the chart share.

/** Keeps `canvas` sharp at any size. Returns a function that has `paint` called before the next frame. */
function paintedBy(canvas, paint) {
  let asked = false;
  const repaint = () => {
    asked = false;
    const { clientWidth: width, clientHeight: height } = canvas;
    canvas.width = Math.round(width * devicePixelRatio);
    canvas.height = Math.round(height * devicePixelRatio);
    const context = canvas.getContext("2d");
    context.scale(devicePixelRatio, devicePixelRatio);
    context.textBaseline = "middle";
    const style = getComputedStyle(canvas);
    const colours = {};
    paint(context, { width, height, colour: (name) => (colours[name] ??= style.getPropertyValue(name)) });
  };
  new ResizeObserver(repaint).observe(canvas);
  return () => {
    if (!asked) requestAnimationFrame(repaint);
    asked = true;
  };
}

/** Draws as much of the end of `text` as fits, since exporters' names differ there. Returns its width. */
function drawText(context, text, x, y, { colour, font = "11px", align = "left", room = Infinity, halo }) {
  Object.assign(context, { fillStyle: colour, font: `${font} system-ui, sans-serif`, textAlign: align });
  let shown = text.length > 80 ? `…${text.slice(-80)}` : text;
  for (let width; shown.length > 1 && (width = context.measureText(shown).width) > room; ) {
    shown = `…${shown.slice(Math.max(2, Math.floor(shown.length * (1 - room / width))))}`;
  }
  if (halo) Object.assign(context, { strokeStyle: halo, lineWidth: 4, lineJoin: "round" }).strokeText(shown, x, y);
  context.fillText(shown, x, y);
  return context.measureText(shown).width;
}
