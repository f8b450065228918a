// The right-hand side: one step in full.

const nodes = document.getElementById("tape");
const { runs, replay, conversation, gaps } = unpack(JSON.parse(nodes.textContent))[nodes.dataset.root];
const divergence = replay?.divergence;

// Equal events of two runs are one object when unpacked, so each gets a copy.
runs.forEach((run, index) => {
  run.number = index + 1;
  run.prefix = conversation ? `run-${run.number}-` : "";
  run.events = run.events.map((event) => ({ ...event, run, start: Number(event.start), end: event.end === null ? null : Number(event.end) }));
  run.children = Map.groupBy(run.events, (event) => event.parent);
  run.total = run.events.reduce((most, event) => Math.max(most, event.end ?? event.start), Number(run.took)) || 1;
});
const events = runs.flatMap((run) => run.events);

const TONES = ["model", "tool", "http", "clock", "rng", "db", "file", "process", "environment"];
const tone = (event) => (TONES.includes(event.kind) ? event.kind : "http");
const section = (title, ...content) => el("section", "", el("h3", "", title), content);
const box = (value) => el("div", "box", tree(value));
const verbatim = (text) => el("pre", "box", longText(text));
const copyable = (title, value, shown = box(value)) => section([title, copyButton(() => exactly(value))], shown);
const card = (kind, title, ...content) => el("div", `card ${kind}`, el("strong", "", title), content);
const paragraph = (text) => el("p", "", marked(text));
const stepId = (event) => `${event.run.prefix}step-${event.step}`;
const stepLink = (event, run = event.run) =>
  button(`step ${event.step}${run === event.run ? "" : ` of run ${event.run.number}`}`, () => reveal(stepId(event)));
const filled = (object) => Object.keys(object).length > 0;
const folded = (label, value, open = holds(value)) => fold(label, () => box(value), open);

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
      event.parent && ["inside ", stepLink(event.run.events[event.parent - 1])],
      "input" in tokens && `${tokens.input} tokens in, ${tokens.output ?? 0} out`,
    ),
    event.digest && card("warn", "Only a digest of the input was kept", paragraph("The run was near its byte budget.")),
    event.place ? readDetail(event) : event.panels?.map(panel) ?? httpDetail(event),
    event.error && raisedCard(event.error, event.causes),
    !event.place && !event.answered && card("warn", "No answer before the run ended"),
    insideDetail(event),
  ];
}

function readDetail(event) {
  const raw = event.answer !== String(event.output) && { recorded: event.output };
  return section("Read", box({ value: new Repr(event.answer), where: new Repr(event.place), ...raw }));
}

function panel({ title, value, form }) {
  if (form !== "table") return copyable(title, value, form === "text" ? verbatim(value) : box(value));
  return copyable([title, el("span", "quiet", value.rows.length)], value, el("div", "box", table(value.columns, value.rows)));
}

function raisedCard(error, lines) {
  const text = [error, ...lines].join("\n");
  return card("bad", ["Raised", copyButton(() => text)], el("p", "mono", longText(text)));
}

function insideDetail(event) {
  const inside = event.run.children.get(event.step) ?? [];
  const line = (each) => el("div", "line", stepLink(each), ` ${each.kind} ${each.name} → `, each.answer);
  const rest = inside.length > MANY_ITEMS && el("p", "quiet", `and ${inside.length - MANY_ITEMS} more`);
  return inside.length > 0 && section("Inside it", inside.slice(0, MANY_ITEMS).map(line), rest);
}

/** The body as it was sent, if that is text and the page has it. */
const bodyText = ({ exact }) => exact?.map((piece) => (Array.isArray(piece) ? JSON.stringify(piece[0]) : piece)).join("");
const bodyOf = (message) => ("body" in message ? message.body : message.body_base64);
const firstLine = ({ method, url, status }) => el("p", "mono", marked([method, url, status].filter(Boolean).join(" ")));

function copyBody(message, what) {
  const form = message.exact ? "" : "body" in message ? " as JSON" : " as base64";
  return copyButton(() => bodyText(message) ?? exactly(bodyOf(message)), `Copy ${what}${form}`);
}

function exchange(title, message) {
  if (!message?.headers) return message !== null && section(title, box(message));
  const body = bodyOf(message);
  return section(
    [title, body !== "" && copyBody(message, "body")],
    firstLine(message),
    body !== "" && (typeof body === "string" && message.exact ? verbatim(bodyText(message)) : box(body)),
    folded("Headers", message.headers),
  );
}

/** With nothing folded away. A copy of all of it has the characters that the page spells out. */
function selectable(text) {
  const element = el("pre", "box", marked(text));
  element.addEventListener("copy", (copying) => {
    if (getSelection().toString().trim() === element.innerText.trim()) putOnClipboard(copying, text);
  });
  return element;
}

function raw(label, message) {
  const text = () => bodyText(message) ?? exactly(bodyOf(message));
  const lacking = !message.exact && el("p", "quiet", "This is put together. `otel-replay show --json` has the stream as it came.");
  return fold(label, () => [firstLine(message), folded("Headers", message.headers), lacking, selectable(text())]);
}

function httpDetail(event) {
  const { prompt, reply, request, response, failure } = event;
  const how = [reply?.stop, event.streamed && `put together from ${count(event.streamed, "event")}`];
  return [
    failure && card("bad", "The reply ends in an error", box(failure)),
    prompt ? promptDetail(event) : exchange("Request", request),
    reply
      ? section(["Reply", el("span", "quiet", how.filter(Boolean).join(" · ")), copyBody(response, "response")],
          reply.messages.map((each) => message(each)))
      : exchange("Response", response),
    (prompt || reply) && el("section", "",
      prompt && folded("Settings and tools", prompt.settings),
      prompt && raw("Raw request", request),
      reply && folded("Response as a whole", response.body, holds(response.body) && !holdsSaid(event)),
      reply && raw("Raw response", response)),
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
  const { prompt, request, response } = event;
  const messages = [request, response].filter(Boolean).map((each) => [each.url, each.status, bodyOf(each)]);
  const values = event.panels?.map((each) => each.value);
  if (holds([event.kind, event.name, event.given, event.answer, event.place, event.error, event.causes, event.output, values, messages, response?.headers])) return true;
  if (!prompt) return holds(request?.headers);
  const carriedOver = events[prompt.after - 1]?.prompt.settings === prompt.settings;
  return holdsSaid(event) || (!carriedOver && holds(prompt.settings));
}

function promptDetail({ run, request, prompt: { messages, after, new: fresh, known, dropped } }) {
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
  const title = after ? [fresh.length ? "New since " : "Nothing new since ", stepLink(events[after - 1], run)] : "Sent";
  const lost = dropped > 0 && el("p", "quiet", `${count(dropped, "message")} sent then ${dropped === 1 ? "is" : "are"} left out or changed.`);
  return section([el("span", "", title), copyBody(request, "request")], lost, shown);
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
    const label = [verb, el("b", "", marked(name || names.get(id) || "a tool")), el("span", "quiet", " ", marked(id)), copyButton(() => exactly(value))];
    return el("div", "", el("div", "mono", label), box(value));
  };
  const kind = ["user", "assistant", "tool"].includes(role) ? role : "system";
  const content = parts.length ? parts.map(part) : el("span", "quiet", "(empty)");
  const texts = parts.filter(({ type }) => type === "text").map(({ text }) => text);
  return el("div", `message from-${kind}`, el("div", "role", role, texts.length > 0 && copyButton(() => texts.join("\n"))), content);
}
