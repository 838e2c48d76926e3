"use strict";
// Ids and titles come from a site's users, so they only ever reach the page as text nodes.
const REFRESH_MS = 1000;
const RATES_KEPT = 60;
const $ = (id) => document.getElementById(id);
const state = { token: "", board: "", item: null, paused: false, last: null, rates: [] };

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}
const quiet = (tag, text) => element(tag, { className: "quiet" }, text);

function figure(value) {
  if (value === undefined) return "";
  if (value !== 0 && Math.abs(value) < 1e-4) return value.toExponential(3);
  const digits = Math.abs(value) < 1000 ? 5 : 8;
  return value.toLocaleString("en", Number.isInteger(value) ? {} : { maximumSignificantDigits: digits });
}

async function get(path) {
  const headers = state.token ? { authorization: `Bearer ${state.token}` } : {};
  const reply = await fetch(`v1/boards${path}`, { headers });
  const body = await reply.json();
  if (!reply.ok) throw Object.assign(new Error(body.detail), { status: reply.status });
  return body;
}
const boardPath = () => `/${encodeURIComponent(state.board)}`;

// Buttons are kept and moved, never remade, so that focus and clicks follow an item as it rises.
function arrange(parent, keys, make) {
  const focused = document.activeElement;
  const kept = new Map([...parent.children].map((child) => [child.dataset.key, child]));
  const children = keys.map((key) => kept.get(key) ?? make(key));
  children.forEach((child, index) => {
    child.dataset.key = keys[index];
    if (parent.children[index] !== child) parent.insertBefore(child, parent.children[index] ?? null);
  });
  while (parent.children.length > keys.length) parent.lastChild.remove();
  if (focused !== document.activeElement && parent.contains(focused)) focused.focus({ preventScroll: true });
  return children;
}

function choose(board) {
  Object.assign(state, { board, item: null, last: null, rates: [] });
  history.replaceState(null, "", `#${encodeURIComponent(board)}`);
  $("explanation").replaceChildren(quiet("p", "Choose an item to see what its score is made of."));
}

function showBoards(boards) {
  const names = boards.map((each) => each.board);
  if (names.length && !names.includes(state.board)) {
    choose(names.find((name) => location.hash === `#${encodeURIComponent(name)}`) ?? names[0]);
  }
  const make = (name) => element("button", { onclick: () => { choose(name); refresh(); } }, name);
  arrange($("boards"), names, make).forEach((button) => {
    button.ariaPressed = button.dataset.key === state.board;
  });
  $("empty").hidden = names.length > 0;
  $("board").hidden = names.length === 0;
}

function showFigures({ method, items, events }) {
  $("method").textContent = method;
  $("items").textContent = figure(items);
  $("events").textContent = figure(events);
  const now = performance.now();
  if (state.last && now - state.last.now < REFRESH_MS / 2) return;
  if (state.last) {
    const rate = (1000 * Math.max(0, events - state.last.events)) / (now - state.last.now);
    state.rates = [...state.rates, rate].slice(-RATES_KEPT);
  }
  state.last = { now, events };
  const latest = state.rates.at(-1);
  const highest = Math.max(1, ...state.rates);
  const step = (RATES_KEPT - 1) / Math.max(1, state.rates.length - 1);
  $("rate").textContent = latest === undefined ? "…" : figure(+latest.toFixed(latest < 10 ? 1 : 0));
  const points = state.rates.map((rate, index) => `${index * step},${20 - (20 * rate) / highest}`);
  $("spark").setAttribute("points", points.join(" "));
}

function showList(entries) {
  const make = (item) => {
    const cells = [quiet("span", ""), element("span", {}), element("span", {})];
    return element("li", {}, element("button", { onclick: () => explain(item) }, ...cells));
  };
  arrange($("list"), entries.map((entry) => entry.item), make).forEach((row, index) => {
    const { rank, item, title, score } = entries[index];
    const [rankCell, nameCell, scoreCell] = row.firstChild.children;
    rankCell.textContent = rank;
    scoreCell.textContent = figure(score);
    if (nameCell.textContent !== (title ? `${title} ${item}` : item)) {
      nameCell.replaceChildren(...(title ? [element("bdi", {}, title), " ", quiet("bdi", item)] : [item]));
    }
  });
  markChosen();
  $("no-items").hidden = entries.length > 0;
}

function markChosen() {
  for (const row of $("list").children) row.firstChild.ariaPressed = row.dataset.key === state.item;
}

function explanationOf(found) {
  const sides = found.other ? [found, found.other] : [found];
  const row = (name, gloss, value) => element("tbody", {},
    element("tr", {},
      element("th", { scope: "row" }, name),
      ...sides.map((side) => element("td", {}, figure(value(side))))),
    ...(gloss ? [element("tr", {}, element("td", { className: "gloss", colSpan: 3 }, gloss))] : []));
  const counted = [...new Set(sides.flatMap((side) => Object.keys(side.counts)))];
  const rows = [
    row("rank", "", (side) => side.rank),
    ...counted.map((name) => row(`${name} events`, "", (side) => side.counts[name] ?? 0)),
    ...found.terms.map(({ name, meaning, formula }) =>
      row(name, meaning || formula, (side) => side.terms.find((term) => term.name === name)?.value)),
    row("score", found.formula, (side) => side.score),
  ];
  const heads = ["Term", ...sides.map((side) => side.item)].map((text) => element("th", { scope: "col" }, text));
  const place = ` ranks ${figure(found.rank)} of ${figure(found.of)}, as of ${new Date().toLocaleTimeString()}.`;
  return [
    element("p", {}, element("b", {}, element("bdi", {}, found.title ?? found.item)), place),
    element("table", {}, element("thead", {}, element("tr", {}, ...heads)), ...rows),
    element("p", {}, found.advice),
  ];
}

async function explain(item) {
  state.item = item;
  markChosen();
  const parts = await get(`${boardPath()}/explain?item=${encodeURIComponent(item)}`)
    .then(explanationOf, (error) => [quiet("p", error.message)]);
  if (state.item !== item) return;
  $("explanation").replaceChildren(...parts);
  $("why").scrollIntoView({ block: "nearest" });
}

async function refresh() {
  let problem = "";
  try {
    const boards = await get("");
    $("login").hidden = true;
    showBoards(boards);
    const board = boards.find((each) => each.board === state.board);
    if (board) {
      showFigures(board);
      const page = await get(`${boardPath()}/top?titles=true`);
      if (board.board === state.board) showList(page.items);
    }
  } catch (error) {
    if (error.status === 401) {
      problem = state.token && "That token was not accepted.";
      $("login").hidden = false;
      $("token").focus();
    } else {
      problem = error.status ? error.message : "The service is not answering. Trying again…";
    }
  }
  if ($("problem").textContent !== problem) $("problem").textContent = problem;
  $("problem").hidden = !problem;
}

async function keepRefreshing() {
  if (!state.paused && !document.hidden && $("login").hidden) await refresh();
  setTimeout(keepRefreshing, REFRESH_MS);
}

$("pause").onclick = () => { $("pause").ariaPressed = state.paused = !state.paused; };
$("login").onsubmit = (event) => {
  event.preventDefault();
  state.token = $("token").value.trim();
  refresh();
};
$("list").onkeydown = (event) => {
  const row = event.target.closest("li");
  const next = { ArrowDown: row?.nextSibling, ArrowUp: row?.previousSibling }[event.key];
  if (!next) return;
  event.preventDefault();
  next.firstChild.focus();
};
const example = new URL("v1/boards/news", location.href);
$("first-steps").textContent =
  `curl -X PUT ${example} --json '{"method": "hackernews"}'\n` +
  `curl ${example}/events --json '[{"item": "post-1", "action": "up", "viewer": "ann"}]'`;
keepRefreshing();
