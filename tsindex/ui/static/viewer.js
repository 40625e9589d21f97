// The panel of the open sequence: its heading, and its trend or its symbols with the query and the matches marked.

import { get } from "./api.js";
import { $, notice } from "./dom.js";
import "./gestures.js";
import { ask, follower, state } from "./state.js";
import { loadSymbols, markSymbols } from "./symbols.js";
import { counted, joined, metadata, percent, sentence, time } from "./text.js";
import { loadTrend, markTrend } from "./trend.js";

let info = null;
let sequence = null; // the description of the one that is loaded
let matches = [];

const isSymbolic = () => info.kind === "symbolic";

function showHeading({ id, length, start, end, missing, meta }) {
  $("sequence-name").textContent = $("sequence-name").title = id;
  $("sequence-facts").textContent = $("sequence-facts").title = joined(
    counted(length, isSymbolic() ? "symbol" : "sample"),
    start !== null && `${time(start)} to ${time(end)}`,
    missing && `${percent(missing)} missing`,
    metadata(meta),
  );
}

function showError(error) {
  $("viewer-error").hidden = !error;
  $("trend-frame").hidden = $("symbols").hidden = Boolean(error);
  if (!error) return;
  $("viewer-error").replaceChildren(notice("Cannot show this sequence", sentence(error.message), true));
  $("sequence-name").textContent = state.id;
  $("sequence-facts").textContent = "";
}

async function load() {
  const [id, isNew] = [state.id, sequence?.id !== state.id || sequence?.isStale];
  if (!id) return;
  try {
    if (isNew) {
      const { sequences } = await get("sequences", { where: JSON.stringify({ $id: id }) });
      if (!sequences.length) throw new Error("it is not in the index; pick one from the list");
      if (id !== state.id) return void (sequence = null);
      showHeading((sequence = sequences[0]));
      showError(null);
    }
    await (isSymbolic() ? loadSymbols(sequence.length) : loadTrend(info, isNew));
    mark();
  } catch (error) {
    sequence = null;
    showError(error);
  }
}

function mark() {
  if (sequence?.id !== state.id) return;
  const marks = matches
    .filter(({ id, offset }) => id === state.id && offset !== null)
    .map(({ offset, length, rank }) => {
      const className = rank === Number(state.match) ? "match current" : "match";
      return { start: offset, stop: offset + length, className, label: String(rank) };
    });
  if (state.ask === "find" && state.like === state.id) {
    marks.push({ start: Number(state.start), stop: Number(state.stop), className: "query", label: "query" });
  }
  (isSymbolic() ? markSymbols : markTrend)(marks);
}

const size = () => [$("trend-scroller").offsetWidth, $("trend-scroller").offsetHeight];
const follow = follower($("viewer"), () => [state.id, state.from, state.to, state.channels, size()], load);

export function showViewer(currentInfo, isStale) {
  info = currentInfo;
  if (isStale && sequence) sequence.isStale = true;
  mark();
  follow(isStale);
}

export function markMatches(shown) {
  matches = shown;
  mark();
}

new ResizeObserver(() => info && follow()).observe($("trend-scroller"));
$("search-whole").onclick = () => ask("search", { like: state.id });
