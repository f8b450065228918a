// The right-hand side: one step in full.

const nodes = document.getElementById("tape");
const { run, events, replay } = unpack(JSON.parse(nodes.textContent))[nodes.dataset.root];
const divergence = replay?.divergence;

const children = new Map();
for (const event of events) {
  if (!children.has(event.parent)) children.set(event.parent, []);
  children.get(event.parent).push(event);
}

const KINDS = ["model", "tool", "http", "clock", "rng"];
const tone = (event) => (KINDS.includes(event.kind) ? event.kind : "http");
const failed = (event) => Boolean(event.error) || (event.http && event.output?.status >= 400);
const section = (title, ...content) => el("section", "", el("h3", "", title), content);
const box = (value) => el("div", "box", tree(value));
const card = (kind, title, ...content) => el("div", `card ${kind}`, el("strong", "", title), content);
const paragraph = (text) => el("p", "", marked(text));
const stepLink = (step, label = `step ${step}`) => button(label, () => reveal(`step-${step}`));
const filled = (object) => Object.keys(object).length > 0;
const folded = (label, value) => fold(label, () => box(value), holds(value));

function heading(kind, label, title, ...facts) {
  const listed = facts.filter(Boolean).map((fact) => el("span", "", fact));
  return [el("h2", "", el("span", `kind ${kind}`, label), title), el("p", "facts", listed)];
}

function eventDetail(event) {
  const took = event.end === null ? "had not ended when the run did" : `took ${duration(event.end - event.start)}`;
  const tokens = event.reply?.tokens ?? {};
  return [
    heading(
      tone(event), event.kind, event.name,
      `step ${event.step}`,
      `at ${duration(event.start)}`,
      !event.place && took,
      event.parent && ["inside ", stepLink(event.parent)],
      "input" in tokens && `${tokens.input} tokens in, ${tokens.output ?? 0} out`,
    ),
    event.digest && card("warn", "Only a digest of the input was kept", paragraph("The run was near its byte budget.")),
    event.place ? readDetail(event) : event.http ? httpDetail(event) : toolDetail(event),
    event.error && card("bad", "Raised", el("p", "mono", longText(event.error))),
    !event.place && !event.answered && card("warn", "No answer before the run ended"),
    insideDetail(event),
  ];
}

function readDetail(event) {
  const raw = event.answer !== String(event.output) && { recorded: event.output };
  return section("Read", box({ value: event.answer, where: event.place, ...raw }));
}

function toolDetail(event) {
  const gave = event.answered && !(event.error && event.output === null);
  return [section("Arguments", box(event.input)), gave && section("Result", box(event.output))];
}

function insideDetail(event) {
  const inside = children.get(event.step) ?? [];
  const line = (each) => el("div", "line", stepLink(each.step), ` ${each.kind} ${each.name} → `, each.answer);
  const rest = inside.length > MANY_ITEMS && el("p", "quiet", `and ${inside.length - MANY_ITEMS} more`);
  return inside.length > 0 && section("Inside it", inside.slice(0, MANY_ITEMS).map(line), rest);
}

function exchange(title, message) {
  if (!message?.headers) return message !== null && section(title, box(message));
  const { headers, method, url, status, body = message.body_base64 } = message;
  return section(
    title,
    el("p", "mono", marked([method, url, status].filter(Boolean).join(" "))),
    body !== undefined && body !== "" && box(body),
    folded("Headers", headers),
  );
}

function httpDetail(event) {
  const { prompt, reply, input, output } = event;
  const how = [reply?.stop, event.streamed && `put together from ${count(event.streamed, "event")}`];
  return [
    prompt ? promptDetail(prompt) : exchange("Request", input),
    reply
      ? section(["Reply", el("span", "quiet", how.filter(Boolean).join(" · "))],
          reply.messages.map((each) => message(each)),
          output.body.error && card("bad", "The reply holds an error", tree(output.body.error)))
      : exchange("Response", output),
    (prompt || reply) && el("section", "",
      prompt && folded("Settings and tools", prompt.settings),
      prompt && fold("Raw request", () => box(input)),
      reply && fold("Raw response", () => box(output), holds(output) && !holdsSaid(event))),
  ];
}

/** What a model call adds to the conversation, which is where a search looks. */
function holdsSaid({ prompt, reply }) {
  const inPart = (part, known) => holds([part.text?.slice(known), part.name, part.id, part.value]);
  const inMessage = (each, known = 0) => each.parts.some((part) => inPart(part, known));
  return Boolean(
    prompt?.new.some((at) => inMessage(prompt.messages[at], prompt.known[at])) ||
    reply?.messages.some((each) => inMessage(each)),
  );
}

function eventHolds(event) {
  if (holds([event.kind, event.name, event.given, event.answer, event.place, event.error, event.output])) return true;
  if (!event.prompt) return holds(event.input);
  const carriedOver = events[event.prompt.after - 1]?.prompt.settings === event.prompt.settings;
  return holdsSaid(event) || holds(event.input.url) || (!carriedOver && holds(event.prompt.settings));
}

function promptDetail({ messages, after, new: fresh, known, dropped }) {
  const names = new Map();
  for (const part of messages.flatMap((each) => each.parts)) {
    if (part.type === "call") names.set(part.id, part.name);
  }
  const shown = [];
  let next = 0;
  for (const at of [...fresh, messages.length]) {
    const earlier = messages.slice(next, at);
    if (earlier.length) {
      shown.push(fold(count(earlier.length, "earlier message"), () => earlier.map((each) => message(each, names))));
    }
    if (at < messages.length) shown.push(message(messages[at], names, known[at]));
    next = at + 1;
  }
  const title = after ? [fresh.length ? "New since " : "Nothing new since ", stepLink(after)] : "Sent";
  const lost = dropped > 0 && el("p", "quiet", `${count(dropped, "message")} sent then ${dropped === 1 ? "is" : "are"} left out or changed.`);
  return section(el("span", "", title), lost, shown);
}

function message({ role, parts }, names = new Map(), known = 0) {
  const part = ({ type, text, name, id, value, failed }) => {
    if (type === "thinking") return fold("Thinking", () => el("div", "text quiet", longText(text)), holds(text));
    if (type === "other") return box(value);
    if (type === "text") {
      const old = known > 0 && more(`${count(known, "character")} as before …`, () => text.slice(0, known));
      return el("div", "text", old, longText(text.slice(known)));
    }
    const verb = type === "call" ? "calls " : failed ? "error from " : "result of ";
    const label = [verb, el("b", "", marked(name || names.get(id) || "a tool")), el("span", "quiet", " ", marked(id))];
    return el("div", "", el("div", "mono", label), box(value));
  };
  const kind = ["user", "assistant", "tool"].includes(role) ? role : "system";
  const content = parts.length ? parts.map(part) : el("span", "quiet", "(empty)");
  return el("div", `message from-${kind}`, el("div", "role", role), content);
}

function runDetail() {
  const [reason, why] = run.obstacle;
  return [
    heading("run", "run", run.entry, `trace ${run.trace}`, `run ${run.id}`),
    replay && !divergence && replayCard(),
    reason && reason !== "leak" && card("warn", "This run will not replay", paragraph(why)),
    run.leaks.map(leakCard),
    run.flag !== null && card("warn", "Flagged", paragraph(run.flag)),
    section("Arguments", box(run.arguments)),
    filled(run.state) && section("State", box(run.state)),
    outcomeDetail(),
    run.notes.length > 0 && section("Notes", run.notes.map(paragraph)),
    el("section", "",
      filled(run.libraries) && folded("Clock and random values read by libraries", run.libraries),
      folded("Environment", run.environment)),
  ];
}

function leakCard({ what, place }) {
  return card(
    "warn", "Leak",
    el("p", "mono", marked(`${what} at ${place}`)),
    el("p", "", "It was outside any boundary, so it is not on the tape and a replay stops there. Put @tool on its function, or use intercept()."),
  );
}

function outcomeDetail() {
  const { outcome } = run;
  if ("cut" in outcome) return card("warn", "The tape has no end", paragraph(outcome.cut));
  if ("error" in outcome) return card("bad", "Raised", el("p", "mono", longText(String(outcome.error))));
  return section("Result", box(outcome.result));
}

const remarks = () => [...replay.changes, ...replay.unverified, ...replay.live_calls, ...replay.notes].map(paragraph);

function replayCard() {
  const live = replay.live_calls.length, doubts = replay.unverified.length;
  const titles = {
    reproduced: `Reproduced, with ${live ? "live calls at import" : "no live call"}${doubts ? `, ${doubts} unverified` : ""}`,
    altered: "Altered: the replay ran to the end, but not as recorded",
    partial: "Partial replay",
    unusable: "The tape could not be replayed",
  };
  const kind = replay.status === "reproduced" && !live && !doubts ? "good" : "warn";
  return card(kind, titles[replay.status], replay.reason && paragraph(replay.reason), remarks());
}

/** Two texts, each with the stretch marked in which it differs from the other. */
function contrasted(...texts) {
  const [a, b] = texts.map((text) => String(text).split(/(?=[^\p{L}\p{N}])|(?<=[^\p{L}\p{N}])/u));
  const most = Math.min(a.length, b.length);
  let start = 0, end = 0;
  while (start < most && a[start] === b[start]) start++;
  while (end < most - start && a.at(-1 - end) === b.at(-1 - end)) end++;
  return [a, b].map((words) => {
    const stretch = (from, to) => words.slice(from, to).join("");
    return [stretch(0, start), el("b", "", stretch(start, words.length - end)), stretch(words.length - end)];
  });
}

function difference([path, recorded, replayed]) {
  const [was, now] = contrasted(recorded, replayed);
  const side = (kind, label, text) => el("div", `side ${kind}`, el("span", "", label), el("span", "", text));
  return el("div", "difference", el("div", "path", path), side("was", "recorded", was), side("now", "now", now));
}

function divergenceDetail() {
  const { step, file, line, code, call, nearest, differences, details, causes, environment } = divergence;
  return [
    card(
      "bad", `Diverged${step ? ` at step ${step}` : ""}: ${divergence.message}`,
      file && el("div", "box", el("div", "quiet", `${file}:${line} in ${divergence.function}`), code),
      call && el("p", "mono", "now: ", call),
      nearest && !differences.length && el("p", "mono", "on tape: ", nearest),
      differences.map(difference),
      details.map((text) => el("p", "mono", text)),
      causes.map(paragraph),
      remarks(),
      environment.length > 0 && fold("The environment differs", () => environment.map(difference)),
    ),
    events[step - 1] ? eventDetail(events[step - 1]) : outcomeDetail(),
  ];
}
