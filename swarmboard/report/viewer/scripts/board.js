// The leaderboard's pages are in the document already. This shows one at a time, and adds sorting, a filter and help.

const board = document.getElementById("board");
const pages = [...board.querySelectorAll(".page")];
const tables = [...board.querySelectorAll("table")];
const rankedRows = tables.map((table) => [...table.tBodies[0].rows]);
const help = el("p", { id: "help", popover: "auto", role: "note" });
const noMatch = el("p", { role: "status" });
const boardFilter = filterBox("", (filter) => updateBoard({ filter }));

function cellValue({ dataset, textContent: text }) {
  const number = parseFloat(dataset.number ?? text.replaceAll(",", ""));
  return text === "-" ? -Infinity : Number.isNaN(number) ? text : number;
}

function helpButton(header) {
  const onclick = () => {
    const { left, bottom } = header.getBoundingClientRect();
    help.textContent = header.title;
    help.showPopover();
    const x = Math.max(Math.min(left, document.documentElement.clientWidth - help.offsetWidth - 8), 0);
    Object.assign(help.style, { left: `${scrollX + x}px`, top: `${scrollY + bottom}px` });
  };
  return el("button", { className: "help", ariaLabel: `Explain ${header.textContent}`, onclick }, "?");
}

function prepareBoard() {
  tables.forEach((table, number) => {
    const headers = [...table.tHead.rows[0].cells];
    sortButtons(headers, (by) => updateBoard({ [`sort${number}`]: by }));
    headers.filter((header) => header.title).forEach((header) => header.append(helpButton(header)));
    rankedRows[number].forEach((row, place) => markRow(row, `${number}.${place}`));
  });
  for (const each of board.querySelectorAll(".tools a")) {
    const section = Object.fromEntries(new URLSearchParams(each.hash.slice(1)));
    each.onclick = () => { each.href = hashOf({ ...address(), row: "", ...section }); }; // keeps the order and the filter
  }
  document.body.append(help);
}

function sortTable(table, rows, by) {
  const column = Math.abs(by) - 1, value = (row) => (column ? cellValue(row.cells[column]) : row.cells[0].textContent);
  showOrder([...table.tHead.rows[0].cells], by);
  table.tBodies[0].append(...(rows[0]?.cells[column] ? rows.toSorted((a, b) => Math.sign(by) * order(value(a), value(b))) : rows));
}

// A table's head has the names of tasks, whose columns hold links, and of figures, which a filter ignores.
function namesOf(element) {
  if (element.tagName !== "THEAD") return [element.textContent];
  const body = element.nextElementSibling, isTask = (header) => !header.title && body.querySelector(`td:nth-child(${header.cellIndex + 1}) a`);
  return [...element.rows[0].cells].slice(1).filter(isTask).map((header) => header.textContent);
}

// Hide the rows that do not match, and the sections whose rows are all hidden. The legend and the plots stay.
function filterPage(page, wanted) {
  const sections = [];
  for (const block of page.children) {
    if (block.tagName === "H2" || !sections.length) sections.push([]);
    if (!block.matches(".chart")) sections.at(-1).push(block);
  }
  for (const section of sections) {
    const rows = section.flatMap((block) => [...block.querySelectorAll("tbody tr")]);
    const names = (row) => [section[0], row.closest("table").tHead, ...row.querySelectorAll("td:first-child, .text")];
    rows.forEach((row) => (row.hidden = !names(row).some((each) => namesOf(each).some((name) => contains(name, wanted)))));
    section.forEach((block) => (block.hidden = rows.length > 0 && rows.every((row) => row.hidden)));
  }
  const matches = !wanted || page.querySelector("tbody tr:not([hidden])");
  noMatch.textContent = matches ? "" : `No system, task, backbone or heading on this page matches “${wanted}”.`;
}

const currentPage = () => pages.find((page) => page.dataset.page === address().page) ?? pages[0];

function updateBoard(changes) {
  if (changes) remember({ ...changes, row: "", at: "" });
  const view = address(), page = currentPage();
  tables.forEach((table, number) => page.contains(table) && sortTable(table, rankedRows[number], Number(view[`sort${number}`])));
  filterPage(page, view.filter ?? "");
  drawCharts(page, view);
}

function showBoard() {
  const page = currentPage();
  pages.forEach((each) => (each.hidden = each !== page));
  boardFilter.lastChild.value = address().filter ?? "";
  if (!page.contains(boardFilter)) page.querySelector(".tools").append(boardFilter, noMatch);
  updateBoard();
  return page;
}
