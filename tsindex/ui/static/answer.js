// The panel of the answer: it sends the query that the state stands for, and shows progress, matches or the error.

import { get, post } from "./api.js";
import { card, hasSimilarity } from "./cards.js";
import { $, element, markCurrent, moveFocusByArrows, notice, span } from "./dom.js";
import { request } from "./options.js";
import { ask, change, state } from "./state.js";
import { counted, joined, sentence, whole } from "./text.js";
import { markMatches } from "./viewer.js";

const PROGRESS_INTERVAL = 300; // milliseconds
const NOUNS = { find: ["match", "matches"], search: ["similar sequence"], motifs: ["motif"], discords: ["discord"] };

const discoveries = new Map(); // their answers by request, so that Back does not compute them again
let info = null;
let askedKey; // the request that is running or shown
let running = null; // its AbortController
let answer = null;
let shownMotif = null;

function show({ title = "Matches", facts = "", keys = [], note = null, tabs = [], matches = [], instead = null }) {
  $("answer-title").textContent = title;
  $("answer-facts").textContent = $("answer-facts").title = facts;
  $("answer-keys").replaceChildren(...keys);
  $("note").hidden = !note;
  $("note").textContent = note;
  $("tabs").replaceChildren(...tabs);
  $("matches").replaceChildren(...(instead ? [instead] : matches.map(card)));
  $("answer-body").scrollTop = 0;
  $("download").disabled = Boolean(instead);
  markCurrent($("matches"), Number(state.match ?? 0) - 1);
  markMatches(matches);
}

export function showError(error) {
  answer = askedKey = undefined;
  show({ tabs: fileTabs(), instead: notice("That did not work", sentence(error.message), true) });
}

function showStart() {
  const how = info.kind === "symbolic" ? "Select some symbols above, type a query," : "Drag over a shape in the trend,";
  show({ instead: notice("Where else does it occur?", `${how} or drop a query file on this page.`) });
}

// A file's sequences can be found within the stored ones, or compared with them whole.
function fileTabs() {
  if (!state.upload) return [];
  const tab = (call, text) =>
    element("button", { ariaPressed: state.ask === call, onclick: () => change({ ask: call, match: null }) }, text);
  const tabs = [tab("find", "Within sequences"), tab("search", "Whole sequences")];
  if (!(state.items > 1)) return tabs;
  const onchange = ({ target }) => change({ item: Math.max(target.value - 1, 0), match: null });
  const number = element("input", {
    type: "number",
    min: 1,
    max: state.items,
    value: Number(state.item ?? 0) + 1,
    onchange,
  });
  return [...tabs, element("label", {}, "Sequence ", number, ` of ${whole(Number(state.items))} in the file`)];
}

function motifTabs() {
  return answer.motifs.map(({ count }, index) => {
    const properties = {
      ariaPressed: index === Number(state.motif ?? 0),
      onclick: () => change({ motif: index, match: null }),
    };
    return element("button", properties, joined(`Motif ${index + 1}`, counted(count, "match", "matches")));
  });
}

function showAnswer() {
  shownMotif = state.motif;
  const { query, motifs, note, seconds } = answer;
  const matches = motifs ? (motifs[state.motif ?? 0]?.matches ?? []) : answer.matches;
  const [title, tabs] = [counted((motifs ?? matches).length, ...NOUNS[state.ask]), motifs ? motifTabs() : fileTabs()];
  if (!matches.length)
    return show({ title, tabs, instead: notice("Nothing found", sentence(note ?? "widen the options")) });
  const size = query && counted(query.length, info.kind === "symbolic" ? "symbol" : "sample");
  const order = hasSimilarity(matches[0]) ? "by similarity" : "by distance";
  const facts = joined(order, query && `${size} of ${query.id}`, `${seconds.toFixed(2)} s`);
  const [theirs, ours] = { motifs: ["first", "match"], discords: ["nearest", "discord"] }[state.ask] ?? [
    "query",
    "match",
  ];
  const keys = matches[0].shape ? [span("key query", theirs), span("key", ours)] : [];
  const hadFocus = $("tabs").contains(document.activeElement);
  show({ title, facts, keys, tabs, matches, note: note && sentence(note) });
  if (hadFocus) $("tabs").querySelector("[aria-pressed=true]")?.focus();
}

function watchProgress(job, signal) {
  const timer = setInterval(async () => {
    const progress = job && (await get("progress", { job }).catch(() => null));
    if (signal.aborted) return;
    if (progress) $("progress").firstElementChild.value = progress.share;
    else $("progress").firstElementChild.removeAttribute("value");
    const words =
      progress?.words ?? "searching. The first query of a kind compiles for this machine, which happens once";
    $("progress-words").textContent = sentence(words);
    $("progress").hidden = false;
  }, PROGRESS_INTERVAL);
  signal.onabort = () => clearInterval(timer);
}

function stop() {
  running?.abort();
  running = null;
  $("progress").hidden = true;
  $("answer").ariaBusy = false;
}

async function send({ call, body }, key) {
  const { signal } = (running = new AbortController());
  const [job, began] = [body.query ? undefined : crypto.randomUUID(), performance.now()];
  $("answer").ariaBusy = true;
  watchProgress(job, signal);
  try {
    answer = discoveries.get(key) ?? (await post(call, { ...body, job }, signal));
    answer.seconds ??= (performance.now() - began) / 1000;
    if (job) discoveries.set(key, answer);
    showAnswer();
  } catch (error) {
    if (signal.aborted) return;
    showError(error);
    askedKey = key;
  }
  stop();
}

export function showMatches(currentInfo, isStale) {
  info = currentInfo;
  if (isStale) discoveries.clear();
  let asked;
  try {
    asked = request();
  } catch (error) {
    stop();
    return showError(error);
  }
  const key = JSON.stringify(asked);
  if (key === askedKey) {
    if (answer && state.motif !== shownMotif) showAnswer();
    return markCurrent($("matches"), Number(state.match ?? 0) - 1);
  }
  stop();
  [askedKey, answer] = [key, null];
  markMatches([]);
  if (asked) send(asked, key);
  else showStart();
}

export function cancel() {
  if (running) ask(null);
}

$("cancel").onclick = cancel;
$("download").onclick = () => {
  if (!answer) return;
  const href = URL.createObjectURL(new Blob([answer.csv], { type: "text/csv" }));
  element("a", { href, download: `${state.ask}.csv` }).click();
  URL.revokeObjectURL(href);
};
moveFocusByArrows($("matches"));
