// The list of sequences, a page at a time.

import { conditions, get } from "./api.js";
import { $, element, markCurrent, moveFocusByArrows, notice, span } from "./dom.js";
import { change, follower, state } from "./state.js";
import { joined, metadata, sentence, time, whole } from "./text.js";

const PAGE_ROWS = 50;
const TYPING_DELAY = 200; // milliseconds

const fields = $("list-form").elements;
const page = () => Number(state.page) || 0;
let ids = [];
let typing = null;

function row({ id, length, start, end, meta }) {
  const day = (value) => (typeof value === "string" ? value.slice(0, 10) : time(value));
  const facts = joined(
    whole(length),
    start !== null && [...new Set([day(start), day(end)])].join(" to "),
    metadata(meta),
  );
  const onclick = () => change({ id, from: null, to: null, match: null });
  return element(
    "button",
    { className: "row", title: `${id}\n${facts}`, onclick },
    span("name", id),
    element("small", {}, facts),
  );
}

async function load() {
  const offset = page() * PAGE_ROWS;
  let answer = { count: 0, sequences: [] };
  let empty = notice("No sequence here", "Shorten the search, or check the keys and values in the filter.");
  try {
    answer = await get("sequences", { text: state.text, where: conditions(state.filter), limit: PAGE_ROWS, offset });
  } catch (error) {
    empty = notice("Cannot list these", sentence(error.message), true);
  }
  const focused = ids[[...$("rows").children].indexOf(document.activeElement)];
  ids = answer.sequences.map(({ id }) => id);
  $("rows").replaceChildren(...(ids.length ? answer.sequences.map(row) : [empty]));
  $("rows").children[ids.indexOf(focused)]?.focus();
  $("list-count").textContent = ids.length
    ? `${whole(offset + 1)}–${whole(offset + ids.length)} of ${whole(answer.count)}`
    : "";
  $("list-previous").disabled = !offset;
  $("list-next").disabled = offset + ids.length >= answer.count;
  markCurrent($("rows"), ids.indexOf(state.id));
  if (!state.id && ids.length) change({ id: ids[0] }, { replace: true });
}

const follow = follower($("rows"), () => [state.text, state.filter, state.page], load);

export function showList(isStale) {
  if (!typing) for (const field of fields) field.value = state[field.name] ?? "";
  markCurrent($("rows"), ids.indexOf(state.id));
  follow(isStale);
}

function turnTo(changes, options) {
  $("rows").scrollTop = 0;
  change(changes, options);
}

$("list-form").oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(() => {
    typing = null;
    turnTo({ text: fields.text.value, filter: fields.filter.value, page: null }, { replace: true });
  }, TYPING_DELAY);
};
$("list-form").onkeydown = (event) => {
  if (event.key !== "ArrowDown") return;
  event.preventDefault();
  $("rows").querySelector("button")?.focus();
};
$("list-previous").onclick = () => turnTo({ page: page() - 1 || null });
$("list-next").onclick = () => turnTo({ page: page() + 1 });
moveFocusByArrows($("rows"));
