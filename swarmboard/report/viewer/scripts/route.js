// Show what the address names: a page of the leaderboard, a list of items, or one item.

const detail = document.getElementById("detail");
const RUN_DIGITS = 8;
let visits = 0;

// An id begins with that of its run folder, so a bookmark still finds a run that has been given more items.
function findRun(id) {
  const kin = Object.keys(runs).filter((other) => other.slice(0, RUN_DIGITS) === id.slice(0, RUN_DIGITS));
  if (!kin.length) throw new Error("This board has no such run.");
  return kin.includes(id) ? id : kin.sort((a, b) => runs[b].items - runs[a].items)[0];
}

async function detailView() {
  remember({ run: findRun(address().run), vs: address().vs && findRun(address().vs) });
  const view = address(), { run, vs, item } = view, { title, task, peers } = runs[run];
  const { refusal, warning } = vs ? peers[vs] ?? { refusal: "These runs cannot be compared: their tasks, items or data differ." } : {};
  const alert = (refusal || warning) && el("p", { role: "alert" }, refusal || warning);
  const body = refusal ? null : await (item ? itemView : vs ? differencesView : itemsView)(view);
  const up = item && link({ ...listState(view), row: item }, vs ? "← Items that differ" : "← All items");
  return { heading: item ? `${task}, item ${item}` : `${title}, ${task}`, content: [up, !item && vs && compareBox(view), alert, body] };
}

// Put the focus on the row that the user has come back to, or on the heading that the address names.
function focusIn(main) {
  const { row, at, page } = address(), line = [...main.querySelectorAll("[data-row]")].find((each) => row && each.dataset.row === row);
  const heading = at && document.getElementById(`page=${page}&at=${at}`);
  const target = line?.querySelector("a") || line || heading || main.querySelector("h1");
  if (!line) target.tabIndex = -1;
  target.focus({ preventScroll: true });
  if (line || heading) target.scrollIntoView({ block: line ? "center" : "start" });
  else scrollTo(0, 0);
}

async function route() {
  const visit = (visits += 1), isRun = Boolean(address().run);
  const failed = (error) => ({ heading: "Not found", content: el("p", { role: "alert" }, error.message) });
  const { heading, content } = isRun ? await detailView().catch(failed) : {};
  if (visit !== visits) return; // the user opened another view while this one loaded
  [board.hidden, detail.hidden] = [isRun, !isRun];
  detail.replaceChildren(isRun ? el("div", {}, el("h1", {}, heading), content) : "");
  const main = isRun ? detail : showBoard();
  for (const each of document.querySelectorAll("#contents a")) each.ariaCurrent = each.hash === `#${main.id}` ? "page" : null;
  document.title = main.querySelector("h1").textContent;
  focusIn(main);
}

history.scrollRestoration = "manual";
prepareBoard();
addEventListener("hashchange", route);
route();
