// The controls of a query, and the request that the state stands for.

import { conditions } from "./api.js";
import { $, element } from "./dom.js";
import { ask, change, state } from "./state.js";
import { samplesInView } from "./trend.js";

const DISCOVERY_SAMPLES = 1_000_000; // in a larger index, motifs and discords begin with the open sequence
const SYMBOL_METRICS = ["lcs", "levenshtein"];
const WINDOW_OPTIONS = ["since", "until", "max_missing", "max_gap", "min_std", "normalize"];
const OPTIONS = {
  search: ["metric"],
  find: ["metric", "stretch", "amplitude", "by", ...WINDOW_OPTIONS],
  motifs: ["length", ...WINDOW_OPTIONS],
  discords: ["length", ...WINDOW_OPTIONS],
};

const form = $("options");
const field = (name) => form.elements.namedItem(name);
const textFields = () => [...form.elements].filter(({ name, type }) => name && type !== "checkbox");
const channelBoxes = () => [...$("channels").querySelectorAll("input")];
const only = () => (state.ask === "search" ? undefined : (state.only ?? state.within));
let info = null;
let shown = {}; // the state that the controls show

function pair(name) {
  const ends = state[name]
    .trim()
    .split(/[\s,:–]+/)
    .map(Number);
  if (ends.length === 2 && ends.every(Number.isFinite)) return ends;
  throw new Error(`${name} takes the least and the greatest multiple, as in 0.7, 1.4`);
}

function source() {
  if (state.upload) return { upload: state.upload, item: state.item };
  return state.typed ? { values: state.typed } : { id: state.like, start: state.start, stop: state.stop };
}

// The call and its body, or null if nothing is asked.
export function request() {
  if (!Object.hasOwn(OPTIONS, state.ask)) return null;
  const body = {
    k: state.k,
    where: conditions(state.where),
    only: only(),
    channels: JSON.parse(state.channels ?? null),
  };
  for (const name of OPTIONS[state.ask].filter((name) => state[name])) {
    body[name] = ["stretch", "amplitude"].includes(name) ? pair(name) : state[name];
  }
  if (["find", "search"].includes(state.ask)) body.query = source();
  else body.length ??= state.window;
  return { call: state.ask, body };
}

export function setUpOptions(currentInfo) {
  info = currentInfo;
  const metrics = info.kind === "symbolic" ? SYMBOL_METRICS : info.metrics;
  field("metric").replaceChildren(...metrics.map((name, index) => new Option(name, index ? name : "")));
  const box = (value) => element("label", { className: "check" }, element("input", { type: "checkbox", value }), value);
  $("channels").append(...(info.channel_names ?? []).map(box));
  $("channels").hidden = channelBoxes().length < 2;
  showMore([...$("more-options").querySelectorAll("[name]")].some(({ name }) => state[name]));
}

// A field is written only when its value in the state changes, so that typing is not disturbed.
export function showOptions() {
  for (const each of [...textFields(), $("typed").elements.typed]) {
    if (state[each.name] !== shown[each.name]) each.value = state[each.name] ?? "";
  }
  shown = state;
  const chosen = JSON.parse(state.channels ?? null);
  channelBoxes().forEach((box) => (box.checked = chosen?.includes(box.value) ?? true));
  field("only").checked = Boolean(only());
  $("only-name").textContent = `Only in ${only() ?? "this sequence"}`;
  field("length").placeholder = `Length: ${state.window ?? "auto"}`;
  field("k").placeholder = state.ask === "motifs" ? 3 : 10;
}

function showMore(isOpen) {
  $("more").ariaExpanded = isOpen;
  $("more-options").hidden = !isOpen;
}

// Without a typed length, that of the dragged stretch counts, or else a share of the view.
function discover(call) {
  const window =
    state.stop - state.start || state.window || Math.min(Math.max(Math.round(samplesInView() / 100), 16), 512);
  ask(call, { window, within: info.samples > DISCOVERY_SAMPLES && !state.where ? state.id : null });
}

function apply({ target }) {
  const changes = { match: null, motif: null };
  if (target.name === "only") {
    Object.assign(changes, { only: target.checked ? state.id : null, within: null });
  } else if (target.name) {
    changes[target.name] = target.value.trim();
  } else {
    const chosen = channelBoxes()
      .filter((box) => box.checked)
      .map((box) => box.value);
    changes.channels = chosen.length && chosen.length < channelBoxes().length ? JSON.stringify(chosen) : null;
  }
  change(changes);
}

form.onchange = field("length").onchange = apply;
$("more").onclick = () => showMore($("more-options").hidden);
$("motifs").onclick = () => discover("motifs");
$("discords").onclick = () => discover("discords");
$("typed").onsubmit = (event) => {
  event.preventDefault();
  ask(event.submitter.value, { typed: event.target.elements.typed.value.trim() });
};
