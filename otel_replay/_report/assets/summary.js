// The right-hand side, for rows that are no step: a conversation, a run, and what a replay found.

const PROSPECTS = { "will replay": "good", "may replay": "warn", "replays only in part": "warn", "will not replay": "bad" };
const spoken = (role, text) => text && message({ role, parts: [{ type: "text", text }] });

function conversationDetail() {
  const turn = (run) => section(
    [button(`Run ${run.number}`, () => reveal(`${run.prefix}run`)), el("span", "quiet", run.started), runChips(run)],
    spoken("user", run.said) || box(run.arguments),
    spoken("assistant", run.answered) || outcomeDetail(run),
  );
  return [heading("run", "story", conversation, count(runs.length, "run"), "oldest first"), gaps.map((gap) => card("warn", "Not shown", paragraph(gap))), runs.map(turn)];
}

function runDetail(run) {
  return [
    heading("run", "run", run.entry, `trace ${run.trace}`, `run ${run.id}`, run.code),
    replay && !divergence && replayCard(),
    (!replay || run.obstacle) && prospectCard(run),
    run.leaks.map(leakCard),
    run.flag !== null && card("warn", "Flagged", paragraph(run.flag)),
    replay?.watches.length > 0 && section("Watched", el("div", "box", watchTable(replay.watches))),
    run.said && !Object.values(run.arguments).includes(run.said) && section("The user said", spoken("user", run.said)),
    copyable("Arguments", run.arguments),
    filled(run.state) && copyable("State", run.state),
    outcomeDetail(run),
    filled(run.changed) && copyable("The run changed its arguments or state to", run.changed),
    run.notes.length > 0 && section("Notes", run.notes.map(paragraph)),
    el("section", "",
      filled(run.libraries) && folded("Clock and random values read by libraries", run.libraries),
      folded("Environment", run.environment)),
  ];
}

function prospectCard({ prospect: [verdict, why], obstacle, trace, id }) {
  const command = `otel-replay replay ${trace} --run ${id}`;
  return card(
    PROSPECTS[verdict], `This run ${verdict}`,
    obstacle !== "leak" && paragraph(why),
    PROSPECTS[verdict] !== "bad" && el("p", "mono", command, copyButton(() => command)),
  );
}

function leakCard({ what, place }) {
  return card(
    "warn", "Leak",
    el("p", "mono", marked(`${what} at ${place}`)),
    el("p", "", "It was outside any boundary, so it is not on the tape and a replay stops there. Put @tool on its function, or use intercept()."),
  );
}

function outcomeDetail({ outcome, causes }) {
  if ("cut" in outcome) return card("warn", "The tape has no end", paragraph(outcome.cut));
  return "error" in outcome ? raisedCard(outcome.error, causes) : copyable("Result", outcome.result);
}

const watchedPlace = ({ file, line }) => `${file}:${line}`;
const watchedValue = ({ value, error }) => (error ? `raised ${error}` : value);

function watchTable(watches) {
  const row = (each) => [each.step, ...[watchedPlace(each), each.expression, watchedValue(each)].map((text) => new Repr(text))];
  return table(["after step", "line", "expression", "value"], watches.map(row));
}

function watchDetail(watch) {
  const same = replay.watches.filter((each) => each.expression === watch.expression && watchedPlace(each) === watchedPlace(watch));
  return [
    heading("watch", "watch", watch.expression, `before ${watchedPlace(watch)} runs`, watch.step ? `after step ${watch.step}` : "before the first step"),
    watch.error ? raisedCard(watch.error, []) : copyable("Value", watch.value, verbatim(watch.value)),
    same.length > 1 && section("Each time", el("div", "box", watchTable(same))),
  ];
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

function difference([path, places]) {
  const side = (kind, label, text) => el("div", `side ${kind}`, el("span", "", label), el("span", "", text));
  return places.map((sides, index) => {
    const [was, now] = contrasted(...sides);
    const which = places.length > 1 && el("span", "quiet", `  edit ${index + 1} of ${places.length}`);
    return el("div", "difference", el("div", "path", path, which), side("was", "recorded", was), side("now", "now", now));
  });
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
    events[step - 1] ? eventDetail(events[step - 1]) : outcomeDetail(runs[0]),
  ];
}
