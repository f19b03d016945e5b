// What all views share: the address, the data files, and ways to make elements.
// Names and replies are inserted only as text nodes, never as HTML.
"use strict";

const data = window.swarmboard;
const { runs, charts } = data.runs;
const collator = new Intl.Collator("en", { numeric: true });

// The address holds the whole state of a view, so that reloading or sharing it shows the same.
const address = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
const hashOf = (view) => `#${new URLSearchParams(Object.entries(view).filter(([, value]) => value || value === 0))}`;
const remember = (changes) => history.replaceState(null, "", hashOf({ ...address(), ...changes }));

function filled(element, children) {
  element.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

const el = (tag, properties, ...children) => filled(Object.assign(document.createElement(tag), properties), children);

function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return filled(element, children);
}

const link = (view, text) => el("a", { href: hashOf(view) }, text);
const quiet = (...text) => el("p", { className: "quiet" }, text);
const controls = (...children) => el("div", { className: "controls" }, children);
const mean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;
const figure = (value) => String(Number(value.toFixed(3)));
const marked = (tokens, estimated) => `${estimated ? "≈" : ""}${tokens}`;
const order = (a, b) => (typeof a === "number" && typeof b === "number" ? Number(a > b) - Number(a < b) : collator.compare(a, b));
const contains = (text, wanted) => text.toLowerCase().includes(wanted.trim().toLowerCase());

// Load one of a run's data files. The version in its address keeps a browser from using an older copy.
function load(run, suffix = "") {
  const name = run + suffix;
  return data[name] ?? new Promise((resolve, reject) => {
    const onerror = () => reject(new Error(`data/${name}.js cannot be loaded. Reload this page, or make the leaderboard again.`));
    document.head.append(el("script", { src: `data/${name}.js?v=${runs[run].version}`, onload: () => resolve(data[name]), onerror }));
  });
}

function filterBox(value, changed) {
  return el("label", {}, "Filter ", el("input", { type: "search", value, oninput: (event) => changed(event.target.value) }));
}

// Make a labelled menu. `options` maps each value to its text.
function menu(label, options, chosen, changed) {
  const entries = Object.entries(options).map(([value, text]) => el("option", { value, selected: value === chosen }, text));
  return el("label", {}, `${label} `, el("select", { ariaLabel: label, onchange: (event) => changed?.(event.target.value) }, entries));
}

// Turn headers into buttons that call `sort` with their column's number from 1, which is negative for descending order.
function sortButtons(headers, sort) {
  headers.forEach((header, column) => {
    const ascends = () => (header.ariaSort ? header.ariaSort === "descending" : column === 0);
    header.replaceChildren(el("button", { onclick: () => sort(ascends() ? column + 1 : -column - 1) }, header.textContent));
  });
}

function showOrder(headers, by) {
  headers.forEach((header, column) => (header.ariaSort = column + 1 !== Math.abs(by) ? null : by > 0 ? "ascending" : "descending"));
}

// Note in the address which row a link was opened from, so that going back returns to it.
function markRow(row, name) {
  row.dataset.row = name;
  row.onclick = (event) => event.target.closest("a") && remember({ row: name });
  return row;
}
