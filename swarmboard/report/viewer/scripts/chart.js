// The plot of score against cost, whose points link to their runs.

const COSTS = { dollars: "Dollars", tokens: "Tokens", calls: "Calls", depth: "Depth", seconds: "Latency in seconds" };
const CHART = { width: 560, height: 340, left: 46, right: 12, top: 12, bottom: 40 };
const LABEL = { height: 13, character: 5.9 };
const COLOURS = 7;

const amount = (value) => value.toLocaleString("en", value < 1000 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 });

// Return a function from values to pixels, and the round values at which to put ticks.
function scale(low, high, from, to, logarithmic) {
  const warp = logarithmic ? Math.log10 : (value) => value;
  const place = (value) => from + ((to - from) * (warp(value) - warp(low))) / (warp(high) - warp(low));
  const rounds = Array.from({ length: 24 }, (_, n) => 10 ** (n - 10)).flatMap((power) => [power, 2 * power, 5 * power]);
  const step = rounds.find((each) => (high - low) / each <= 6);
  const evenly = () => Array.from({ length: 7 }, (_, n) => (Math.ceil(low / step) + n) * step);
  const ticks = logarithmic ? rounds.filter((_, n) => high < 100 * low || n % 3 === 0) : evenly();
  return { place, ticks: ticks.filter((tick) => tick >= low && tick <= high * (1 + 1e-9)) };
}

// Find the nearest place for a label that covers neither a point nor another label, and add it to `taken`.
// It keeps well clear of the dots at other heights, since it would be read as theirs.
function placeLabel(text, x, y, taken, dots) {
  const width = LABEL.character * text.length, boxes = [];
  for (let lines = 0; lines < 12; lines += 1) {
    for (const top of [y - 3 - LABEL.height * (lines + 1), y + 3 + LABEL.height * lines]) {
      for (const left of [x + 5, x - 5 - width]) boxes.push({ left, top, right: left + width, bottom: top + LABEL.height });
    }
  }
  const inside = (box) => box.left > CHART.left && box.right < CHART.width && box.top > 0 && box.bottom < CHART.height - CHART.bottom;
  const apart = (a, b) => a.right <= b.left || b.right <= a.left || a.bottom <= b.top || b.bottom <= a.top;
  const clear = (box) => inside(box) && taken.every((other) => apart(box, other));
  const withLeader = (box) => ({ left: Math.min(box.left, x) - 8, right: Math.max(box.right, x) + 8, top: Math.min(box.top, y) - 8, bottom: Math.max(box.bottom, y) + 8 });
  const alone = (box) => dots.every(([left, top]) => Math.abs(top - y) < 12 || apart(withLeader(box), { left, right: left, top, bottom: top }));
  taken.push(boxes.find((box) => clear(box) && alone(box)) ?? boxes.find(clear) ?? boxes.find(inside) ?? boxes[0]);
  return taken.at(-1);
}

function axes(x, y, names) {
  const floor = CHART.height - CHART.bottom, text = (attributes, words) => svg("text", { "text-anchor": "middle", ...attributes }, words);
  return [
    x.ticks.map((tick) => [svg("path", { class: "grid", d: `M${x.place(tick)} ${CHART.top}V${floor}` }), text({ x: x.place(tick), y: floor + 15 }, amount(tick))]),
    y.ticks.map((tick) => [svg("path", { class: "grid", d: `M${CHART.left} ${y.place(tick)}H${CHART.width}` }), text({ x: CHART.left - 4, y: y.place(tick) + 4, "text-anchor": "end" }, figure(tick))]),
    text({ x: (CHART.left + CHART.width) / 2, y: CHART.height - 5 }, names.x),
    text({ transform: `translate(10 ${floor / 2}) rotate(-90)` }, names.y),
  ];
}

function describePoint(point) {
  const costs = Object.entries(COSTS).filter(([name]) => point[name]);
  const shown = ([name, text]) => `${text} ${marked(amount(point[name]), point.estimated && ["dollars", "tokens"].includes(name))}`;
  return `${point.label}: ${figure(point.score)}, interval ${point.interval.map(figure).join(" to ")}. ${costs.map(shown).join(", ")}.`;
}

function panelView(panel, cost, wanted) {
  const points = panel.points.filter((point) => point[cost] > 0).sort((a, b) => a[cost] - b[cost] || b.score - a.score);
  if (!points.length) return el("figure", {}, el("h3", {}, panel.title), quiet("No row has this cost."));
  const [least, most] = [points[0][cost], points.at(-1)[cost]], wide = most > 4 * least, ends = points.flatMap((point) => point.interval);
  const x = scale(least / (wide ? 1.6 : 1.2), most * (wide ? 1.6 : 1.2), CHART.left, CHART.width - CHART.right, wide);
  const y = scale(Math.min(...ends) - 0.03, Math.max(...ends) + 0.03, CHART.height - CHART.bottom, CHART.top);
  const at = (point) => [x.place(point[cost]), y.place(point.score)];
  const front = points.filter((point, n) => !point.control && points.slice(0, n).every((other) => other.control || other.score < point.score));
  const steps = front.map((point, n) => (n ? "H" : "M") + at(point).join(n ? "V" : " ")).join("");
  const taken = points.map(at).map(([left, top]) => ({ left: left - 5, right: left + 5, top: top - 3, bottom: top + 3 }));
  const caption = el("figcaption", { className: "quiet" }, `Point at a dot to read its figures${points[0].run ? ", and click it to list its items" : ""}. The grey line is the Pareto front.`);
  const dots = points.map((point) => {
    const [cx, cy] = at(point), box = placeLabel(point.label, cx, cy, taken, points.map(at)), [low, high] = point.interval.map(y.place);
    const classes = `point ${point.control ? "control" : `c${point.colour % COLOURS}`} ${contains(point.label, wanted) ? "" : "faint"}`;
    const dot = svg("a", { ...(point.run ? { href: hashOf({ run: point.run }) } : { tabindex: 0 }), class: classes, "aria-label": describePoint(point) },
      svg("path", { class: "interval", d: `M${cx} ${low}V${high}` }),
      svg("path", { class: "leader", d: `M${cx} ${cy}L${box.left > cx ? box.left : box.right} ${box.top + LABEL.height / 2}` }),
      svg("circle", { cx, cy, r: 4 }),
      svg("text", { x: box.left > cx ? box.left : box.right, y: box.bottom - 3, "text-anchor": box.left > cx ? "start" : "end" }, point.label));
    dot.onpointerenter = dot.onfocus = () => (caption.textContent = describePoint(point));
    return point.run ? markRow(dot, point.run) : dot;
  });
  const names = { x: `${COSTS[cost]} per item${wide ? ", logarithmic" : ""}`, y: `${panel.stat}, 95% interval` };
  const plot = svg("svg", { viewBox: `0 0 ${CHART.width} ${CHART.height}` },
    axes(x, y, names), steps && svg("path", { class: "front", d: `${steps}H${x.place(most)}` }), dots);
  const lacking = panel.points.length - points.length;
  return el("figure", {}, el("h3", {}, panel.title), el("div", { className: "scroll" }, plot), caption,
    lacking > 0 && quiet(`${lacking} row(s) without this cost are left out.`));
}

// Draw a page's panels, in place of the picture that it has for browsers without JavaScript.
function drawCharts(page, view) {
  const panels = charts[page.dataset.page], holder = page.querySelector(".chart");
  if (!panels?.length || !holder) return;
  const points = panels.flatMap((panel) => panel.points), isPriced = points.every((point) => point.dollars);
  const offered = Object.fromEntries(Object.entries(COSTS).filter(([name]) => points.some((point) => point[name])));
  const cost = Object.hasOwn(offered, view.cost ?? "") ? view.cost : isPriced ? "dollars" : "tokens";
  if (!holder.querySelector("select")) {
    holder.replaceChildren(controls(menu("Score against", offered, cost, (cost) => updateBoard({ cost }))), el("div", { className: "sides" }));
  }
  holder.querySelector("select").value = cost;
  holder.lastChild.replaceChildren(...panels.map((panel) => panelView(panel, cost, view.filter ?? "")));
}
