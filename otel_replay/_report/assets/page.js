// The header, the timeline, the list of steps, and moving among them.

const ROWS_AT_ONCE = 2500, DEEPEST = 8, TALLEST_OVERVIEW = 96;
const $ = (selector) => document.querySelector(selector);

function bar(event) {
  const element = el("i", `bar ${event.failed ? "bad" : tone(event)}`), { total } = event.run;
  element.style.left = `${(100 * event.start) / total}%`;
  element.style.width = `${(100 * ((event.end ?? total) - event.start)) / total}%`;
  return element;
}

/** A run's rows in the list. What happened inside a tool stands under it. */
function rowsOf(run) {
  const given = entriesOf(run.arguments).map(([name, value]) => `${name}=${preview(value)}`).join(", ");
  const { outcome, causes, children, events: _, ...start } = run;
  const label = conversation ? `run ${run.number}` : "run";
  const rows = [{ id: "run", label, name: run.entry.split(":").at(-1), second: run.said.slice(0, 200) || given, detail: () => runDetail(run), data: Object.values(start) }];
  run.leaks.forEach((leak, index) => {
    const detail = () => leakCard(leak);
    rows.push({ id: `leak-${index + 1}`, kind: "warn", label: "leak", name: leak.what, second: leak.place, detail, data: [leak.what, leak.place] });
  });
  const watched = Map.groupBy((replay?.watches ?? []).map(watchRow), (row) => row.after);
  const addWatches = (step) => watched.get(step)?.forEach((row) => rows.push(row));
  addWatches(0);
  const stack = (children.get(null) ?? []).map((event) => [event, 0]).reverse();
  while (stack.length) {
    const [event, depth] = stack.pop();
    for (const inner of (children.get(event.step) ?? []).toReversed()) stack.push([inner, depth + 1]);
    rows.push({
      id: `step-${event.step}`, kind: tone(event), label: event.kind, event, depth, name: event.name,
      first: event.place ?? event.given, second: event.answer, failed: event.failed, detail: () => eventDetail(event),
    });
    addWatches(event.step);
  }
  const [[how, what]] = Object.entries(outcome);
  const [name, kind] = { result: ["returned"], error: ["raised", "bad"], cut: ["no end on the tape", "warn"] }[how];
  rows.push({ id: "end", kind, label: "end", name, second: how === "result" ? preview(what) : what, detail: () => outcomeDetail(run), data: [what, causes] });
  if (divergence) {
    const row = { id: "divergence", kind: "bad", label: "replay", name: "Diverged here", second: divergence.message, detail: divergenceDetail, data: Object.values(divergence) };
    rows.splice(rows.findIndex((each) => each.id === `step-${divergence.step}`), 0, row);
  }
  return rows.map((row) => ({ ...row, run, id: run.prefix + row.id }));
}

function watchRow(watch, index) {
  const value = watchedValue(watch);
  return {
    id: `watch-${index + 1}`, kind: "watch", label: "watch", name: watch.expression, first: watchedPlace(watch), after: watch.step,
    second: `${watch.error ? "" : "= "}${value.slice(0, 200)}`, failed: Boolean(watch.error), detail: () => watchDetail(watch), data: [watch.expression, value],
  };
}

const story = { id: "conversation", label: "story", name: conversation, second: count(runs.length, "run"), detail: conversationDetail, data: conversation };
const rows = [...(conversation ? [story] : []), ...runs.flatMap(rowsOf)];
const bars = new Map();
let listed = rows, drawn = 0, selected = null;

function rowElement(row) {
  const { event } = row;
  const text = el("div", "what",
    el("div", "line", el("span", `kind ${row.kind ?? "run"}`, row.label), el("b", "", row.name), el("span", "quiet", " ", row.first)),
    el("div", `line second${row.failed ? " failed" : ""}`, event && "→ ", row.second));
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
  if (!selected || row.run !== selected.run) drawRun(row.run);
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
  const marks = document.querySelectorAll("#detail mark");
  marks[0]?.scrollIntoView({ block: "nearest" });
  $("#here").textContent = marks.length > 1 ? `${marks.length.toLocaleString("en")} times here` : "";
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
  $("#here").textContent = "";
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

/** To the next match that is out of sight in this step, or else to the next step that has one. */
function nextMatch(by) {
  const { top, bottom } = $("#detail").getBoundingClientRect();
  const isBeyond = (mark) => (by > 0 ? mark.getBoundingClientRect().bottom > bottom + 1 : mark.getBoundingClientRect().top < top - 1);
  const mark = [...document.querySelectorAll("#detail mark")].filter((each) => each.checkVisibility() && isBeyond(each)).at(by > 0 ? 0 : -1);
  if (mark) mark.scrollIntoView({ block: "center" });
  else move(by, true);
}

/** Calls that overlap go into lanes of their own. */
function drawOverview({ children, total }) {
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
    const call = event.kind === "tool" ? `${event.name}(${event.given})` : `${event.name} ${event.given}`.trim();
    element.title = visible(`${event.step}: ${event.kind} ${call}`);
    if (height >= 16 && (event.end ?? total) - event.start > total / 40) element.append(el("span", "", call));
    element.addEventListener("click", () => reveal(stepId(event)));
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

function runChips(run) {
  const chip = (kind, label, id = "run") => Object.assign(button(label, () => reveal(run.prefix + id)), { className: `chip ${kind}` });
  const status = { reproduced: "good", diverged: "bad" }[replay?.status] ?? "warn";
  const at = divergence?.step ? ` at step ${divergence.step}` : "";
  const [verdict] = run.prospect;
  return [
    replay && chip(status, replay.status + at, divergence ? "divergence" : "run"),
    (!replay || run.obstacle) && chip(PROSPECTS[verdict], run.obstacle ? `${verdict}: ${run.obstacle}` : verdict),
    "error" in run.outcome && chip("bad", "raised", "end"),
    run.flag !== null && chip("warn", "flagged"),
    run.notes.length > 0 && chip("run", count(run.notes.length, "note")),
  ].filter(Boolean);
}

/** The header and the timeline of the selected row's run. The story's row has none. */
function drawRun(run) {
  const shown = run?.events ?? events;
  const of = (kind) => shown.filter((event) => event.kind === kind).length;
  const tokens = shown.reduce((sum, { reply }) => sum + Number(reply?.tokens.input ?? 0) + Number(reply?.tokens.output ?? 0), 0);
  const facts = [
    conversation && (run ? `run ${run.number} of ${runs.length}` : count(runs.length, "run")),
    (run ?? runs[0]).started, run && duration(run.total),
    count(of("model"), "model call"), count(of("tool"), "tool call"), tokens && count(tokens, "token"), run && `trace ${run.trace}`,
  ];
  $("#facts").replaceChildren(...facts.filter(Boolean).map((fact) => el("span", "", fact)));
  $("#chips").replaceChildren(...(run ? runChips(run) : []));
  for (const part of ["#lanes", "#axis"]) $(part).replaceChildren();
  bars.clear();
  $("#overview").hidden = !run;
  if (run) drawOverview(run);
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
  const matches = { Enter: () => nextMatch(press.shiftKey ? -1 : 1), Escape: clear };
  const anywhere = { j: arrows.ArrowDown, k: arrows.ArrowUp, t: switchTheme, d: () => reveal("divergence"), "/": () => $("#search").select(), Escape: clear };
  const inList = { Home: () => move(-rows.length), End: () => move(rows.length), PageUp: () => move(-10), PageDown: () => move(10) };
  let keys = anywhere;
  if (press.target === $("#search")) keys = { ...arrows, ...matches };
  else if (press.target === $("#steps") || press.target === document.body) keys = { ...anywhere, ...arrows, ...matches, ...inList };
  if (press.ctrlKey || press.metaKey || press.altKey || !keys[press.key]) return;
  press.preventDefault();
  keys[press.key]();
}

$("h1").append(el("span", "", conversation || runs[0].entry));
$("#hint").hidden = !divergence;
search("");
reveal([location.hash.slice(1), "divergence", rows[0].id].find((id) => rows.some((row) => row.id === id)));
$("#search").addEventListener("input", ({ target }) => search(target.value.trim()));
$("#theme").addEventListener("click", switchTheme);
document.addEventListener("keydown", onKey);
addEventListener("hashchange", () => reveal(location.hash.slice(1)));
