// The profile, with its names turned into references. A vertex is a step, or one of the model's inputs and outputs.

const profile = JSON.parse(byId("profile").textContent);
const steps = profile.nodes;
const sum = (items, of) => items.reduce((total, item) => total + of(item), 0);
const largest = (items, of) => items.reduce((most, item) => Math.max(most, of(item)), 0);
const totalTime = sum(steps, (step) => step.microseconds);

function withRates(item) {
  item.share = item.microseconds / totalTime || 0;
  item.rate = item.microseconds > 0 ? item.flops / item.microseconds / 1000 : 0;
  return item;
}

function group(members, properties) {
  const microseconds = sum(members, (step) => step.microseconds);
  return withRates({ members, microseconds, flops: sum(members, (step) => step.flops), ...properties });
}

function groupsBy(key) {
  const found = new Map();
  for (const step of steps.filter((step) => step[key])) {
    if (!found.has(step[key])) found.set(step[key], []);
    found.get(step[key]).push(step);
  }
  return [...found].map(([name, members]) => group(members, { name }));
}

/** Gives each vertex its `from` and `to`, and returns them all. */
function connectVertices() {
  const vertices = [...steps];
  const makers = new Map(steps.flatMap((step) => step.outputs.map((tensor) => [tensor.name, step])));
  const addInput = (tensor) => {
    vertices.push({ name: tensor.name, port: "input", inputs: [], outputs: [tensor] });
    makers.set(tensor.name, vertices.at(-1));
  };
  profile.inputs.forEach(addInput);
  // State, and the parts of a sequence, are read though the caller does not give them.
  for (const name of steps.flatMap((step) => step.inputs)) if (!makers.has(name)) addInput({ name });
  for (const { name } of profile.outputs) {
    if (makers.has(name)) vertices.push({ name, port: "output", inputs: [name], outputs: [] });
  }
  for (const vertex of vertices) vertex.to = [];
  for (const vertex of vertices) {
    vertex.from = [...new Set(vertex.inputs.map((name) => makers.get(name)))];
    for (const maker of vertex.from) maker.to.push(vertex);
  }
  return vertices;
}

/** Puts this run's sizes in place of the names that the model has for them. */
function fillInSizes() {
  const sizes = new Map();
  for (const { name, shape } of profile.declared_inputs) {
    const given = profile.inputs.find((input) => input.name === name);
    shape.forEach((size, axis) => typeof size === "string" && sizes.set(size, given?.shape[axis]));
  }
  const filled = (size) => sizes.get(size) ?? size.replace(/[a-z_][\w.]*/gi, (name) => sizes.get(name) ?? name);
  for (const tensor of steps.flatMap((step) => step.outputs)) {
    tensor.shape = tensor.shape.map((size) => (typeof size === "string" ? filled(size) : size));
  }
}

fillInSizes();
steps.forEach((step, i) => withRates(Object.assign(step, { number: i + 1 })));
const vertices = connectVertices();
const stepsByName = new Map(steps.map((step) => [step.name, step]));
const stepsNamed = (names) => names.map((name) => stepsByName.get(name)).filter(Boolean);

const spans = profile.spans.map(([first, count, start, end, liveBytes]) => {
  return { members: steps.slice(first, first + count), start, end, liveBytes };
});
for (const span of spans) for (const step of span.members) step.liveBytes = Math.max(step.liveBytes ?? 0, span.liveBytes);
const peakBytes = largest(spans, (span) => span.liveBytes);

const regions = profile.regions.map((region, i) => {
  return group(stepsNamed(region.nodes), { ...region, number: i + 1, name: `Region ${i + 1}` });
});
for (const region of regions) for (const step of region.members) step.region = region;

const measurements = (profile.measurements ?? []).map((measurement) => {
  const { nodes } = measurement;
  const name = nodes.length > 1 ? `${nodes[0]} and ${nodes.length - 1} more` : (nodes[0] ?? "The whole model");
  return { ...measurement, name, members: nodes.length ? stepsNamed(nodes) : steps };
});

const devices = groupsBy("device");
const delegateNames = devices.map((device) => device.name).filter((name) => name !== "cpu");
/** The CSS variable with a device's colour. */
const colourOf = (device) => `--device-${device === "cpu" ? 0 : 1 + (Math.max(delegateNames.indexOf(device), 0) % 4)}`;
const deviceDot = (device) => element("span", { className: "dot", style: { background: `var(${colourOf(device)})` } });
