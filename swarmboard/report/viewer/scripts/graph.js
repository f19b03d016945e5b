// The drawing of a swarm's graph: a column for each agent, in which every edge points down.

const NODE = { radius: 15, across: 150, down: 46, margin: 60, widest: 420 };
const OUT = "OUT";
const BUILT_IN_NODES = "T nodes branch and judge, G nodes answer greedily, R reflects, and TF and GF collect their agents' answers.";

// Return each node's row, which is the length of the longest path to it.
function rowsOf(nodes, edges) {
  const rows = new Map(nodes.map((node) => [node, 0]));
  nodes.forEach(() => edges.forEach(([parent, child]) => rows.set(child, Math.max(rows.get(child), rows.get(parent) + 1))));
  return rows.set(OUT, Math.max(...nodes.map((node) => rows.get(node) + (node !== OUT))));
}

function arrow([x1, y1], [x2, y2], kind) {
  const length = Math.hypot(x2 - x1, y2 - y1), [across, down] = [(x2 - x1) / length, (y2 - y1) / length];
  const from = (distance, aside = 0) => `${x2 - distance * across - aside * down} ${y2 - distance * down + aside * across}`;
  const { radius } = NODE;
  return svg("path", { class: kind, d: `M${from(length - radius)}L${from(radius)}L${from(radius + 7, 3)}L${from(radius + 7, -3)}L${from(radius)}` });
}

function graphView({ agents, fixed }, learned) {
  const nodes = [...agents.flat(), OUT], known = learned.filter((edge) => edge.every((node) => nodes.includes(node)));
  const edges = [...fixed, ...known], rows = rowsOf(nodes, edges), needed = new Set([OUT]);
  for (const node of needed) edges.forEach(([parent, child]) => child === node && needed.add(parent));
  const lanes = Math.max(agents.length - 1, 1), across = Math.min(NODE.across, NODE.widest / lanes);
  const column = (node) => agents.findIndex((chain) => chain.includes(node));
  const outColumn = agents.length > 1 ? Math.floor((lanes - 1) / 2) + 0.5 : 1; // between two agents, where no node is in the way
  const at = (node) => [NODE.margin + across * (node === OUT ? outColumn : column(node)), 20 + NODE.down * rows.get(node)];
  const [width, height] = [2 * NODE.margin + across * lanes, at(OUT)[1] + 20];
  const arrows = (own, kind) => own.map(([parent, child]) => filled(arrow(at(parent), at(child), kind), [svg("title", {}, `${parent} → ${child}`)]));
  const circle = (node) => svg("g", { class: needed.has(node) ? "node" : "node unused", transform: `translate(${at(node)})` },
    svg("circle", { r: NODE.radius }), svg("text", { y: 4, "text-anchor": "middle" }, node));
  const inWords = learned.map((edge) => edge.join(" → ")).join(", ") || "none";
  return el("figure", { className: "graph" },
    svg("svg", { viewBox: `0 0 ${width} ${height}`, width, role: "img", "aria-label": "The swarm's graph" }, arrows(fixed, "fixed"), arrows(known, "learned"), nodes.map(circle)),
    el("figcaption", { className: "quiet" },
      `Each column is an agent. Thin grey edges are fixed, and thick blue ones were learned: ${inWords}. `,
      `${OUT} picks the answer. `, needed.size < nodes.length && `Dashed nodes have no path to ${OUT}, and are not run. `,
      agents.length === 1 && agents[0].at(-1) === "last" && "The run has not saved the name of a lone agent's last node. ",
      (nodes.includes("TF") || nodes.includes("GF")) && BUILT_IN_NODES));
}
