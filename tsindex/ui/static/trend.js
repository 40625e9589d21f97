// The trend of the open sequence: the range in view, its buckets, the overview below it, and the marks on both.

import { get } from "./api.js";
import { Buckets } from "./buckets.js";
import { $, element, span, sparklines } from "./dom.js";
import { axisName, draw, positionText } from "./plot.js";
import { ask, change, state } from "./state.js";
import { joined, short } from "./text.js";

const MOST_BUCKETS = 20_000; // the limits of the server
const MOST_CHANNELS = 16;
const FEWEST_SAMPLES = 4; // in view
const HINT = "Drag over a shape to find it. Scroll to zoom, and drag with Shift to pan.";

let id = null;
let overview = null; // the Buckets of the whole sequence
let detail = null; // and of the view
let drawnView = null;

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const length = () => overview.offsets.at(-1);
export const isReady = () => detail !== null && id === state.id;

// The nearest range that lies within the sequence and holds some samples.
function fitted(from, to) {
  const [first, last] = overview.range;
  const whole = last - first || 1;
  const least = (whole * FEWEST_SAMPLES) / length() / (overview.isTimed ? 100 : 1); // uneven times may be much denser
  const width = Math.min(Math.max(to - from, least), whole);
  const left = clamp((from + to - width) / 2, first, first + whole - width);
  return [left, left + width];
}

// The address holds a range of the axis or, after a jump to a match, that match's times and offsets.
function view() {
  const ends = [state.from, state.to].map((end) => Number(end?.split("@").at(overview.isTimed ? 0 : -1)));
  return fitted(...(ends.every(Number.isFinite) ? ends : overview.range));
}

function setView(from, to) {
  [from, to] = fitted(from, to);
  change({ from, to }, { replace: true });
}

// The arguments of these four are shares of the width of the plot, or of the overview.
export function zoom(factor, center = 0.5) {
  const [from, to] = view();
  const [left, right] = fitted(0, (to - from) * factor);
  const fixed = from + center * (to - from);
  setView(fixed - center * (right - left), fixed + (1 - center) * (right - left));
}

export function pan(share) {
  const [from, to] = view();
  setView(from + share * (to - from), to + share * (to - from));
}

export function centerOn(share) {
  const [[from, to], [first, last]] = [view(), overview.range];
  pan((first + share * (last - first) - (from + to) / 2) / (to - from));
}

export async function findBetween(left, right) {
  const [like, [from, to]] = [id, drawnView];
  const { start, stop } = await offsetsOf(from + left * (to - from), from + right * (to - from));
  ask("find", { like, start, stop });
}

async function offsetsOf(first, last) {
  if (overview.isTimed) return get("locate", { id, first, last });
  return { start: clamp(Math.ceil(first), 0, length()), stop: clamp(Math.floor(last) + 1, 0, length()) };
}

export const samplesInView = () => (isReady() ? detail.offsets.at(-1) - detail.offsets[0] : null);

// All channels, unless they are too many. Then the chosen ones come first.
function shownChannels(names) {
  if (!state.channels || !names || names.length <= MOST_CHANNELS) return [];
  return JSON.parse(state.channels)
    .map((name) => names.indexOf(name))
    .slice(0, MOST_CHANNELS);
}

// One more sample on each side lets the line, or a hole, reach the edges. If that sample is far away it makes the
// buckets too long, so more of them are asked for.
async function bucketsFor([from, to], width, channel) {
  const load = async (range, width) =>
    new Buckets(await get("trend", { id, ...range, width, channel }), overview.isTimed);
  const inner = await offsetsOf(from, to);
  const outer = { start: Math.max(inner.start - 1, 0), stop: Math.min(inner.stop + 1, length()) };
  const buckets = await load(outer, width);
  const needed = Math.round((width * (buckets.range[1] - buckets.range[0])) / (to - from));
  if (needed < 1.1 * width || outer.stop - outer.start <= width) return buckets;
  return needed <= MOST_BUCKETS ? load(outer, needed) : load(inner, width);
}

export async function loadTrend(info, isNew) {
  const [channel, width] = [shownChannels(info.channel_names), Math.max($("plot-area").clientWidth, 100)];
  if (isNew) {
    if (id !== state.id) [id, detail] = [state.id, null];
    const trend = await get("trend", { id, width });
    overview = new Buckets(trend, Buckets.canBeTimed(trend));
    const points = overview.line(overview.channels[0]).map(([x, y]) => [shareOf(x, overview.range), y]);
    $("overview-line").replaceChildren(sparklines({ overview: points }));
  }
  const wanted = view();
  const loaded = await bucketsFor(wanted, width, channel);
  $("viewer").style.setProperty("--channels", loaded.channels.length);
  await draw(loaded, wanted);
  [detail, drawnView] = [loaded, wanted];

  const names = detail.channels.map(({ name }, index) => name ?? `channel ${index}`);
  $("channel-names").replaceChildren(...(names.length > 1 ? names.map((name) => span("", name)) : []));
  const hasHoles = detail.channels.some(
    ({ missing, after_hole }) => missing.some(Boolean) || after_hole.includes(true),
  );
  const left = names.length < info.channels && `${names.length} of ${info.channels} channels`;
  $("axis-note").replaceChildren(joined(left, axisName(detail)), hasHoles ? span("key missing", "missing") : "");
  place($("overview-view"), wanted, overview.range);
  showReadout(null);
}

const shareOf = (x, [from, to]) => clamp((x - from) / (to - from || 1), -0.1, 1.1);

function place(box, range, within) {
  const [left, right] = range.map((x) => 100 * shareOf(x, within));
  Object.assign(box.style, { left: `${left}%`, width: `${right - left}%` });
  return box;
}

export function markTrend(marks) {
  if (!isReady()) return;
  const boxes = (buckets, within, hasLabels) =>
    marks.flatMap(({ start, stop, className, label }) => {
      const range = buckets.rangeOf(start, stop);
      return range
        ? [place(element("div", { className: `mark ${className}` }, hasLabels && span("", label)), range, within)]
        : [];
    });
  $("marks").replaceChildren(...boxes(detail, drawnView, true));
  $("overview-marks").replaceChildren(...boxes(overview, overview.range, false));
}

// The values under the pointer, or with null the hint.
export function showReadout(share) {
  $("crosshair").hidden = share === null;
  if (share === null) return void ($("readout").textContent = HINT);
  const bucket = detail.at(drawnView[0] + share * (drawnView[1] - drawnView[0]));
  const values = detail.channels.map(({ name, low, high }) => {
    const ends =
      low[bucket] === null ? ["missing"] : [...new Set([low[bucket], high[bucket]].map((value) => short(value, 6)))];
    return `${name ?? ""} ${ends.join(" to ")}`;
  });
  $("crosshair").style.left = `${100 * share}%`;
  $("readout").textContent = joined(positionText(detail, detail.left[bucket]), ...values);
}
