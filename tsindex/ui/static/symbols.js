// The symbols of the open sequence, a page at a time. Selecting some of them finds them.

import { get } from "./api.js";
import { $, span } from "./dom.js";
import { ask, change, state } from "./state.js";
import { whole } from "./text.js";

const PAGE_SYMBOLS = 3000;
const BLOCK_LETTERS = 10;

let first = 0; // the offset of the page
let cells = []; // an element for each of its symbols
let scrolledTo = null;

export async function loadSymbols(length) {
  const wanted = length > PAGE_SYMBOLS ? Number(state.from?.split("@").at(-1)) || 0 : 0;
  const start = Math.min(Math.max(Math.floor(wanted / BLOCK_LETTERS) * BLOCK_LETTERS, 0), length - 1);
  const stop = Math.min(start + PAGE_SYMBOLS, length);
  const { symbols } = await get("symbols", { id: state.id, start, stop });
  first = start;
  cells = [...symbols].map((symbol) => span("", String(symbol)));
  const size = typeof symbols === "string" ? BLOCK_LETTERS : 1;
  const blocks = [];
  for (let index = 0; index < cells.length; index += size) {
    blocks.push(span("block", ...cells.slice(index, index + size)));
    blocks.at(-1).dataset.first = whole(start + index);
  }
  $("symbols").replaceChildren(...blocks);
  $("symbols").scrollTop = 0;
  $("symbols-previous").disabled = !start;
  $("symbols-next").disabled = stop === length;
}

export function markSymbols(marks) {
  cells.forEach((cell) => (cell.className = ""));
  for (const { start, stop, className } of marks) {
    cells.slice(Math.max(start - first, 0), Math.max(stop - first, 0)).forEach((cell) => (cell.className = className));
  }
  const current = $("symbols").querySelector(".current");
  if (current !== scrolledTo) current?.scrollIntoView({ block: "nearest" });
  scrolledTo = current;
}

function findSelection() {
  const selection = getSelection();
  if (selection.isCollapsed) return;
  const range = selection.getRangeAt(0);
  const isSelected = ({ firstChild: text }) =>
    text && range.comparePoint(text, 0) === 0 && range.comparePoint(text, text.length) === 0;
  const [start, last] = [cells.findIndex(isSelected), cells.findLastIndex(isSelected)];
  if (start < 0) return;
  selection.removeAllRanges();
  ask("find", { like: state.id, start: first + start, stop: first + last + 1 });
}

$("symbols").onpointerdown = () => addEventListener("pointerup", findSelection, { once: true });
$("symbols-previous").onclick = () => change({ from: Math.max(first - PAGE_SYMBOLS, 0) });
$("symbols-next").onclick = () => change({ from: first + PAGE_SYMBOLS });
