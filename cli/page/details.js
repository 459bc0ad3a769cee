// All that is known of a step, an input, an output, or a group of steps.

function detailsOf(subject, view) {
  const MOST_LINES = 100;
  const faint = (text) => text && element("span", { className: "faint" }, ` ${text}`);
  const link = (item) => element("button", { onclick: () => view.select(item) }, item.name);
  const lines = (items = [], show = (item) => item) => {
    const shown = items.slice(0, MOST_LINES).map((item) => element("div", {}, ...[show(item)].flat()));
    return items.length > MOST_LINES ? [...shown, faint(`and ${items.length - MOST_LINES} more`)] : shown;
  };
  const eventLine = (event) => [`${event.value?.toLocaleString("en")} ${event.unit}`, faint(event.name)];
  const timeLine = ({ device, microseconds }) => {
    return [deviceDot(device), `${device} ${timeText(microseconds)}`, faint(device === subject.chosen ? "chosen" : "")];
  };

  const { region, device, microseconds, flops } = subject;
  const events = region?.events.filter((event) => event.node === subject.name) ?? subject.events?.filter((event) => !event.node);
  const pairs = [
    ["op", subject.op ?? (subject.port && `the model's ${subject.port}`)],
    ["device", device && [deviceDot(device), device, ...(region ? [" · ", link(region)] : [])]],
    ["time", microseconds >= 0 && [timeText(microseconds), faint(`${percentText(subject.share)} of the run${region ? "; its share of the region's time" : ""}`)]],
    ["arithmetic", flops > 0 && [flopsText(flops), faint(subject.rate ? `at ${rateText(subject.rate)} GFLOP/s` : "")]],
    ["kernel", subject.kernel],
    ["live tensors", "liveBytes" in subject && bytesText(subject.liveBytes)],
    ["measured", lines(subject.times, timeLine)],
    ["error", "error" in subject && [errorText(subject.error), faint("against the CPU")]],
    ["cached", "cached" in subject && (subject.cached ? "yes" : "no")],
    ["driver's events", lines(events, eventLine)],
    ["source nodes", lines(subject.sources)],
    ["results", lines(subject.outputs, (tensor) => [typeText(tensor), faint(tensor.name === subject.name ? "" : tensor.name)])],
    ["reads", lines(subject.from, link)],
    ["read by", lines(subject.to, link)],
    ["steps", lines(subject.members, link)],
  ];
  return [
    element("h2", {}, subject.name),
    subject.reason ? element("p", { className: "notice" }, `On the CPU: ${subject.reason}`) : "",
    element("dl", {}, ...facts(pairs)),
  ];
}
