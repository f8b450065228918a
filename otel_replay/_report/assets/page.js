// The header, the timeline, the list of steps, and moving among them.

const ROWS_AT_ONCE = 2500, DEEPEST = 8, TALLEST_OVERVIEW = 96;
const $ = (selector) => document.querySelector(selector);
const total = events.reduce((most, event) => Math.max(most, event.end ?? event.start), run.took ?? 0) || 1;

function bar(event) {
  const element = el("i", `bar ${failed(event) ? "bad" : tone(event)}`);
  element.style.left = `${(100 * event.start) / total}%`;
  element.style.width = `${(100 * ((event.end ?? total) - event.start)) / total}%`;
  return element;
}

const preview = (value) =>
  JSON.stringify(value, (_, each) => (typeof each === "string" ? each.slice(0, 200) : each)).slice(0, 200);

/** The rows of the list. What happened inside a tool stands under it. */
function listRows() {
  const given = Object.entries(run.arguments).map(([name, value]) => `${name}=${preview(value)}`);
  const { outcome, ...start } = run;
  const rows = [{ id: "run", label: "run", name: run.entry.split(":").at(-1), second: given.join(", "), detail: runDetail, data: Object.values(start) }];
  run.leaks.forEach((leak, index) => {
    const detail = () => leakCard(leak);
    rows.push({ id: `leak-${index + 1}`, kind: "warn", label: "leak", name: leak.what, second: leak.place, detail, data: [leak.what, leak.place] });
  });
  const stack = (children.get(null) ?? []).map((event) => [event, 0]).reverse();
  while (stack.length) {
    const [event, depth] = stack.pop();
    for (const inner of (children.get(event.step) ?? []).toReversed()) stack.push([inner, depth + 1]);
    rows.push({
      id: `step-${event.step}`, kind: tone(event), label: event.kind, event, depth, name: event.name,
      first: event.place ?? event.given, second: event.answer, detail: () => eventDetail(event),
    });
  }
  const [[how, what]] = Object.entries(outcome);
  const [name, kind] = { result: ["returned"], error: ["raised", "bad"], cut: ["no end on the tape", "warn"] }[how];
  rows.push({ id: "end", kind, label: "end", name, second: how === "result" ? preview(what) : what, detail: outcomeDetail, data: what });
  if (divergence) {
    const row = { id: "divergence", kind: "bad", label: "replay", name: "Diverged here", second: divergence.message, detail: divergenceDetail, data: Object.values(divergence) };
    rows.splice(rows.findIndex((each) => each.id === `step-${divergence.step}`), 0, row);
  }
  return rows;
}

const rows = listRows();
const bars = new Map();
let listed = rows, drawn = 0, selected = null;

function rowElement(row) {
  const { event } = row;
  const text = el("div", "what",
    el("div", "line", el("span", `kind ${row.kind ?? "run"}`, row.label), el("b", "", row.name), el("span", "quiet", " ", row.first)),
    el("div", `line second${event && failed(event) ? " failed" : ""}`, event && "→ ", row.second));
  text.style.paddingLeft = `${Math.min(row.depth ?? 0, DEEPEST) * 16}px`;
  const took = event && !event.place && (event.end === null ? "unfinished" : duration(event.end - event.start));
  const time = event && el("div", "time", el("div", "track", bar(event)), took);
  const element = el("div", row === selected ? "row selected" : "row", el("span", "number", event?.step), text, time);
  element.id = `row-${row.id}`;
  element.role = "option";
  element.addEventListener("click", () => select(row));
  return element;
}

function drawRows(upTo) {
  $("#steps > button")?.remove();
  const batch = document.createDocumentFragment();
  for (const row of listed.slice(drawn, upTo)) batch.append((row.element ??= rowElement(row)));
  drawn = Math.min(upTo, listed.length);
  if (drawn < listed.length) batch.append(button(`… ${count(listed.length - drawn, "more step")}`, () => drawRows(drawn + ROWS_AT_ONCE)));
  $("#steps").append(batch);
}

function select(row) {
  const index = listed.indexOf(row);
  if (index >= drawn) drawRows(index + ROWS_AT_ONCE);
  for (const [each, on] of [[selected, false], [row, true]]) {
    each?.element.classList.toggle("selected", on);
    each?.element.setAttribute("aria-selected", on);
    bars.get(each?.id === "divergence" ? divergence.step : each?.event?.step)?.classList.toggle("selected", on);
  }
  selected = row;
  $("#steps").setAttribute("aria-activedescendant", row.element.id);
  row.element.scrollIntoView({ block: "nearest" });
  $("#detail").replaceChildren(el("div", "", row.detail()));
  $("#detail").scrollTop = 0;
  $("#detail mark")?.scrollIntoView({ block: "nearest" });
  history.replaceState(null, "", `#${row.id}`);
}

function reveal(id) {
  const row = rows.find((each) => each.id === id);
  if (!row) return;
  if (!listed.includes(row)) search(($("#search").value = ""));
  select(row);
  $("#steps").focus({ preventScroll: true });
}

function search(text) {
  searchFor(text);
  listed = needle ? rows.filter((row) => (row.event ? eventHolds(row.event) : holds(row.data))) : rows;
  $("#found").textContent = needle ? `${listed.length.toLocaleString("en")} found` : "";
  $("#steps").replaceChildren();
  drawn = 0;
  drawRows(ROWS_AT_ONCE);
  if (!listed.length) $("#detail").replaceChildren(el("p", "quiet", "Nothing in this run holds that text."));
  else if (selected) select(listed.includes(selected) ? selected : listed[0]);
}

function move(by, wrap) {
  const index = listed.indexOf(selected) + by;
  if (listed.length) select(wrap ? listed.at(index % listed.length) : listed[Math.max(0, Math.min(index, listed.length - 1))]);
}

/** Calls that overlap go into lanes of their own. */
function drawOverview() {
  const calls = (children.get(null) ?? []).filter((event) => !event.place).slice(0, 2 * ROWS_AT_ONCE);
  const ends = [];
  const lanes = calls.map((event) => {
    const free = ends.findIndex((end) => end <= event.start);
    const lane = free < 0 ? ends.length : free;
    ends[lane] = event.end ?? total;
    return lane;
  });
  const height = Math.min(22, TALLEST_OVERVIEW / ends.length);
  calls.forEach((event, index) => {
    const element = bar(event);
    element.style.top = `${lanes[index] * height}px`;
    element.style.height = `${Math.max(height - 2, 1)}px`;
    element.title = visible(`${event.step}: ${event.kind} ${event.name}`);
    if (height >= 16 && (event.end ?? total) - event.start > total / 40) element.append(el("span", "", event.name));
    element.addEventListener("click", () => reveal(`step-${event.step}`));
    bars.set(event.step, element);
    $("#lanes").append(element);
  });
  $("#lanes").style.height = `${height * ends.length}px`;
  $("#axis").append(...[0, 1, 2, 3, 4].map((quarter) => el("span", "", duration((total * quarter) / 4))));
  if (divergence) {
    const mark = el("i", "diverged");
    mark.style.left = `${(100 * (events[divergence.step - 1]?.start ?? total)) / total}%`;
    $("#lanes").append(mark);
  }
}

function drawHeader() {
  const chip = (kind, label, id = "run") => Object.assign(button(label, () => reveal(id)), { className: `chip ${kind}` });
  const status = { reproduced: "good", diverged: "bad" }[replay?.status] ?? "warn";
  const at = divergence?.step ? ` at step ${divergence.step}` : "";
  $("h1").append(el("span", "", run.entry));
  $("#chips").append(...[
    replay && chip(status, replay.status + at, divergence ? "divergence" : "run"),
    "error" in run.outcome && chip("bad", "raised", "end"),
    run.obstacle[0] && chip("warn", `will not replay: ${run.obstacle[0]}`),
    run.flag !== null && chip("warn", "flagged"),
    run.notes.length > 0 && chip("run", count(run.notes.length, "note")),
  ].filter(Boolean));
  const of = (kind) => events.filter((event) => event.kind === kind).length;
  const tokens = events.reduce((sum, { reply }) => sum + Number(reply?.tokens.input ?? 0) + Number(reply?.tokens.output ?? 0), 0);
  const facts = [run.started, duration(total), count(of("model"), "model call"), count(of("tool"), "tool call"), tokens && count(tokens, "token"), `trace ${run.trace}`];
  $("#facts").append(...facts.filter(Boolean).map((fact) => el("span", "", fact)));
  $("#hint").hidden = !divergence;
}

function switchTheme() {
  const { style } = document.documentElement;
  const dark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = dark ? "light" : "dark";
}

function onKey(press) {
  const clear = () => {
    search(($("#search").value = ""));
    $("#steps").focus();
  };
  const arrows = { ArrowDown: () => move(1), ArrowUp: () => move(-1) };
  const nextMatch = { Enter: () => move(press.shiftKey ? -1 : 1, true), Escape: clear };
  const anywhere = { j: arrows.ArrowDown, k: arrows.ArrowUp, t: switchTheme, d: () => reveal("divergence"), "/": () => $("#search").select(), Escape: clear };
  const inList = { Home: () => move(-rows.length), End: () => move(rows.length), PageUp: () => move(-10), PageDown: () => move(10) };
  let keys = anywhere;
  if (press.target === $("#search")) keys = { ...arrows, ...nextMatch };
  else if (press.target === $("#steps") || press.target === document.body) keys = { ...anywhere, ...arrows, ...nextMatch, ...inList };
  if (press.ctrlKey || press.metaKey || press.altKey || !keys[press.key]) return;
  press.preventDefault();
  keys[press.key]();
}

drawHeader();
drawOverview();
search("");
reveal([location.hash.slice(1), "divergence", "run"].find((id) => rows.some((row) => row.id === id)));
$("#search").addEventListener("input", ({ target }) => search(target.value.trim()));
$("#theme").addEventListener("click", switchTheme);
document.addEventListener("keydown", onKey);
addEventListener("hashchange", () => reveal(location.hash.slice(1)));
