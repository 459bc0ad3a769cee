// Elements and numbers. Whatever a model says reaches the page only as a text node, or as text on a canvas.

const byId = (id) => document.getElementById(id);

function element(tag, properties, ...children) {
  const { style = {}, ...rest } = properties;
  const made = Object.assign(document.createElement(tag), rest);
  for (const [name, value] of Object.entries(style)) made.style.setProperty(name, value);
  made.append(...children);
  return made;
}

/** The terms and descriptions of a dl, less the facts that are not known. */
function facts(pairs) {
  return pairs
    .map(([term, value]) => [term, [value || []].flat()])
    .filter(([, parts]) => parts.length)
    .flatMap(([term, parts]) => [element("dt", {}, term), element("dd", {}, ...parts)]);
}

/** Fills `nav` with a button for each of `choices`, and presses the first. */
function offerChoice(nav, choices, choose) {
  const press = (chosen) => {
    choices.forEach((choice, i) => (nav.children[i].ariaPressed = choice === chosen));
    choose(chosen);
  };
  nav.append(...choices.map((choice) => element("button", { onclick: () => press(choice) }, choice.title)));
  press(choices[0]);
}

const threeDigits = (value) => value.toFixed(value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2);

function inUnits(value, step, units) {
  let unit = 0;
  for (; value >= step && unit + 1 < units.length; ++unit) value /= step;
  return `${unit === 0 && Number.isInteger(value) ? value : threeDigits(value)} ${units[unit]}`;
}

const timeText = (microseconds) => inUnits(microseconds, 1000, ["µs", "ms", "s"]);
const bytesText = (bytes) => inUnits(bytes, 1024, ["B", "KiB", "MiB", "GiB"]);
const flopsText = (flops) => inUnits(flops, 1000, ["FLOP", "kFLOP", "MFLOP", "GFLOP", "TFLOP"]);
const rateText = (rate) => (!rate ? "" : rate < 0.005 ? "<0.01" : threeDigits(rate));
const percentText = (share) => `${(100 * share).toFixed(1)}%`;
const errorText = (error) => error?.toExponential(1) ?? "";
const countText = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const typeText = (tensor) => (tensor.dtype ? `${tensor.dtype}[${tensor.shape}]` : "");
