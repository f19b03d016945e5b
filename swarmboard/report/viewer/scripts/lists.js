// The list of a run's items, and the list of the items on which two runs differ.

const PAGE = 100;
const LIST_STATE = ["sort", "filter", "show", "from"];

// Build a sortable table that keeps only one page of lines in the document, so that long lists stay fast.
// `kinds` are the choices of the menu "Show", each with its text and a test for a line.
function pagedTable(columns, lines, kinds) {
  const body = el("tbody"), status = el("span", { role: "status" });
  const headers = columns.map((column) => el("th", { className: column.text ? "text" : "" }, column.name));
  let kept = lines, start = 0;

  function cell(column, line) {
    const element = el("td", { className: column.text ? "text" : "" }, (column.show ?? column.value)(line));
    element.dataset.name = column.name;
    return element;
  }

  function show() {
    start = Math.max(Math.min(Number(address().from) || 0, kept.length - 1), 0);
    const row = (line) => markRow(el("tr", {}, columns.map((column) => cell(column, line))), line.item);
    body.replaceChildren(...kept.slice(start, start + PAGE).map(row));
    status.textContent = kept.length ? `${start + 1} to ${start + body.rows.length} of ${kept.length}` : "No item matches.";
    back.hidden = next.hidden = kept.length <= PAGE;
  }

  function choose(changes) {
    if (changes) remember({ ...changes, from: "", row: "" });
    const { sort, filter, show: kind } = address(), column = columns[Math.abs(sort) - 1];
    kept = lines.filter((line) => (kinds[kind]?.holds?.(line) ?? true) && (!filter || contains(line.words, filter)));
    if (column) kept.sort((a, b) => Math.sign(sort) * order(column.value(a), column.value(b)));
    showOrder(headers, Number(sort));
    show();
  }

  const turn = (by) => () => {
    if (start + by < kept.length) remember({ from: Math.max(start + by, 0) || "", row: "" });
    show();
  };
  const back = el("button", { onclick: turn(-PAGE) }, "Previous"), next = el("button", { onclick: turn(PAGE) }, "Next");
  const texts = { "": "all items", ...Object.fromEntries(Object.entries(kinds).map(([name, kind]) => [name, kind.text])) };
  sortButtons(headers, (sort) => choose({ sort }));
  choose();
  return [
    controls(filterBox(address().filter ?? "", (filter) => choose({ filter })), menu("Show", texts, address().show, (show) => choose({ show })), status, back, next),
    el("div", { className: "scroll" }, el("table", { className: "list" }, el("thead", {}, el("tr", {}, headers)), body)),
  ];
}

// An item's address keeps the state of its list, so that its link to the list leads back to the same place.
const listState = (view) => Object.fromEntries(["run", "vs", ...LIST_STATE].map((name) => [name, view[name]]));
const itemLink = (place, text) => link({ ...listState(address()), ...place }, text);
const itemLists = new Map();

async function itemsOf(run) {
  const line = ([item, group, rows]) => {
    const seeds = rows.map(([score, status, answer, tokens, part, place, estimated]) => ({ score, status, answer, tokens, part, place, estimated }));
    const statuses = [...new Set(seeds.map((seed) => seed.status))].join(", ");
    const words = [item, group, statuses, ...seeds.map((seed) => seed.answer)].join("\n");
    const worst = seeds.reduce((found, seed, n) => (seed.score < seeds[found].score ? n : found), 0);
    return { item, seeds, statuses, words, worst, score: mean(seeds.map((s) => s.score)), tokens: mean(seeds.map((s) => s.tokens)) };
  };
  if (!itemLists.has(run)) itemLists.set(run, (await load(run)).map(line));
  return itemLists.get(run);
}

function compareBox({ run, vs }) {
  const peers = Object.keys(runs[run].peers);
  const box = menu("Compare with", { "": "nothing", ...Object.fromEntries(peers.map((id) => [`run ${id}`, runs[id].title])) }, `run ${vs}`);
  const onsubmit = (event) => {
    event.preventDefault();
    location.hash = hashOf({ run, vs: box.lastChild.value.replace("run ", "") });
  };
  return peers.length > 0 && el("form", { className: "controls", onsubmit }, box, el("button", {}, "Compare"));
}

async function itemsView({ run }) {
  const { seeds, embodied } = runs[run];
  // A line shows and opens the seed that its filter has found, or else the first. An episode shows its worst.
  const seedOf = (line) => {
    const { show } = address();
    return show === "unanswered" ? line.seeds.findIndex((seed) => seed.status !== "ok") : show === "wrong" || embodied ? line.worst : 0;
  };
  const seedLinks = (line) => line.seeds.map((each, seed) => itemLink({ item: line.item, seed }, figure(each.score)));
  const answer = (line) => line.seeds[seedOf(line)].answer;
  const withSeed = (line) => [seeds > 1 && el("span", { className: "quiet" }, `seed ${seedOf(line)}: `), answer(line)];
  return [compareBox({ run }), pagedTable([
    { name: "Item", value: (line) => line.item, show: (line) => itemLink({ item: line.item, seed: seedOf(line) }, line.item) },
    { name: "Score", value: (line) => line.score, show: (line) => figure(line.score) },
    ...(seeds > 1 ? [{ name: "By seed", value: (line) => line.seeds[0].score, show: seedLinks }] : []),
    { name: "Tokens", value: (line) => line.tokens, show: (line) => marked(Math.round(line.tokens), line.seeds.some((s) => s.estimated)) },
    { name: "Status", value: (line) => line.statuses, text: true },
    { name: embodied ? "Outcome" : "Answer", value: answer, show: withSeed, text: true },
  ], await itemsOf(run), {
    wrong: { text: "wrong with any seed", holds: (line) => line.score < 1 },
    right: { text: "right with every seed", holds: (line) => line.score >= 1 },
    unanswered: { text: "without an answer", holds: (line) => line.statuses !== "ok" },
  })];
}

// Return the two runs of a comparison as A and B. A baseline is always A, so that the signs are those of the gate.
function sidesOf({ run, vs }) {
  const sides = [{ run, seed: "seed" }, { run: vs, seed: "vsSeed" }];
  if (!vs) return sides.slice(0, 1);
  const isGate = runs[run].baseline !== runs[vs].baseline;
  if (isGate && runs[vs].baseline) sides.reverse();
  return sides.map((side, n) => ({ ...side, name: (isGate ? ["Baseline", "Now"] : ["A", "B"])[n] }));
}

// Choose a seed of each run on which the scores differ in the same direction as the means. Equal seeds are preferred.
function tellingSeeds(a, b) {
  const differ = ([i, j]) => (b.seeds[j].score - a.seeds[i].score) * (b.score - a.score) > 0;
  const equal = a.seeds.slice(0, b.seeds.length).map((_, n) => [n, n]);
  return equal.find(differ) ?? a.seeds.flatMap((_, i) => b.seeds.map((_, j) => [i, j])).find(differ);
}

async function differencesView(view) {
  const [first, second] = sidesOf(view), theirs = new Map((await itemsOf(second.run)).map((line) => [line.item, line]));
  const pairs = (await itemsOf(first.run)).map((a) => [a, theirs.get(a.item)]);
  const lines = pairs.filter(([a, b]) => Math.abs(b.score - a.score) > 1e-9).map(([a, b]) => (
    { item: a.item, sides: [a, b], seeds: tellingSeeds(a, b), gain: b.score - a.score, words: `${a.words}\n${b.words}` }
  )).sort((one, other) => one.gain - other.gain);
  const gained = lines.filter((line) => line.gain > 0).length, shown = (line, n) => line.sides[n].seeds[line.seeds[n]];
  const columnsOf = ({ name }, n) => [
    { name, value: (line) => line.sides[n].score, show: (line) => figure(line.sides[n].score) },
    { name: `Answer, ${name}`, value: (line) => shown(line, n).answer || shown(line, n).status, text: true },
  ];
  return [
    el("p", {}, `${first.name}: ${runs[first.run].title}. ${second.name}: ${runs[second.run].title}. `,
      `${second.name} is better on ${gained} and worse on ${lines.length - gained} of ${pairs.length} items.`),
    pagedTable([
      { name: "Item", value: (line) => line.item, show: ({ item, seeds }) => itemLink({ item, [first.seed]: seeds[0], [second.seed]: seeds[1] }, item) },
      { name: `${second.name} − ${first.name}`, value: (line) => line.gain, show: (line) => (line.gain > 0 ? "+" : "") + figure(line.gain) },
      ...[first, second].flatMap(columnsOf),
    ], lines, {
      worse: { text: `where ${second.name} is worse`, holds: (line) => line.gain < 0 },
      better: { text: `where ${second.name} is better`, holds: (line) => line.gain > 0 },
    }),
  ];
}
