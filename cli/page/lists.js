// What each tab of the table lists.

function makeLists() {
  const figure = (title, pixels, value, show) => ({ title, width: `${pixels}px`, value, show });
  const words = (title, width, value, show) => ({ title, width: `minmax(0, ${width})`, value, show, text: true });
  const withDot = (text, device) => [deviceDot(device), text];

  const number = figure("#", 36, (item) => item.number);
  const count = figure("steps", 48, (item) => item.members.length);
  const name = (title) => words(title, "3fr", (item) => item.name);
  const time = figure("time", 62, (item) => item.microseconds, timeText);
  const rate = figure("GFLOP/s", 66, (item) => item.rate, rateText);
  const share = (items) => {
    const most = largest(items, (item) => item.share) || 1;
    const bar = (value) => element("span", { className: "share", style: { "--share": percentText(value / most) } }, percentText(value));
    return figure("share", 52, (item) => item.share, bar);
  };
  const list = (title, items, columns, column) => {
    return { title, items, columns, order: { column, direction: firstDirection(column) } };
  };

  const ops = groupsBy("op");
  const reasons = groupsBy("reason");
  const op = words("op", "1.5fr", (step) => step.op, (text, step) => withDot(text, step.device));
  const device = words("device", "2fr", (region) => region.device, (text) => withDot(text, text));
  const error = figure("error", 56, (region) => region.error, errorText);
  const checked = regions.some((region) => "error" in region) ? [error] : [];
  const chosen = words("chosen", "2fr", (item) => item.chosen, (text) => withDot(text, text));
  const onCpu = figure("CPU", 62, (item) => item.times[0].microseconds, timeText);
  const bestOther = ({ times }) => (times.length > 1 ? Math.min(...times.slice(1).map((each) => each.microseconds)) : null);
  const lists = [
    list("Steps", steps, [number, op, name("step"), time, share(steps), rate], time),
    list("Ops", ops, [name("op"), count, time, share(ops), rate], time),
    list("Regions", regions, [number, device, count, ...checked, time, share(regions), rate], number),
    list("Reasons", reasons, [name("why on the CPU"), count, time, share(reasons)], time),
    list("Measurements", measurements, [name("steps"), chosen, onCpu, figure("delegated", 76, bestOther, timeText)], onCpu),
  ];
  return lists.filter((each) => each.items === steps || each.items.length);
}
