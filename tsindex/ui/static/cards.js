// A card for each match: its rank, its score, and the match over its query.

import { element, span, sparklines } from "./dom.js";
import { change } from "./state.js";
import { counted, joined, metadata, percent, short, time, whole } from "./text.js";

const SURROUNDINGS = 1.5; // on each side of a match that is jumped to, in its own lengths

// The view around a match. Each end is "time@offset", as the viewer decides which of the two is its axis.
function viewAround({ offset, length, start, end }) {
  if (offset === null) return { from: null, to: null };
  const asNumber = (time) =>
    typeof time === "string" ? Date.parse(/[+-]\d\d:\d\d$/.test(time) ? time : `${time}Z`) : time;
  const widened = (a, b) => [
    Math.min(a, b) - SURROUNDINGS * Math.abs(b - a),
    Math.max(a, b) + SURROUNDINGS * Math.abs(b - a),
  ];
  const [offsets, times] = [widened(offset, offset + length), widened(asNumber(start), asNumber(end))];
  const [from, to] = offsets.map((own, side) => (start === null ? own : `${times[side]}@${own}`));
  return { from, to };
}

function shapes({ shape, query_shape }) {
  const points = (values = []) => values.map((value, index) => [index / (values.length - 1 || 1), value]);
  return shape.map((values, channel) =>
    element(
      "div",
      { className: "shape" },
      sparklines({ query: points(query_shape?.[channel]), match: points(values) }),
    ),
  );
}

// A column for each step, with the query's symbol above the match's.
function alignment(steps) {
  const hasTokens = steps.some(([ours, , theirs]) => [...ours].length > 1 || [...theirs].length > 1);
  const columns = steps.map(([ours, bar, theirs]) => span(bar === "|" ? "paired" : "", `${ours}\n${theirs}`));
  return span(hasTokens ? "alignment tokens" : "alignment", ...columns);
}

// A discord ranks by its distance.
export const hasSimilarity = ({ similarity, neighbor_id }) => similarity !== null && !neighbor_id;

export function card(match) {
  const { rank, id, distance, similarity, offset, start, missing, amplitude, meta, neighbor_id } = match;
  const at = (start, offset) => (start === null ? `offset ${whole(offset)}` : time(start));
  const distanceText = distance === null ? "∞" : short(distance);
  const place = offset !== null && at(start, offset);
  const details = joined(
    amplitude && `amplitude ×${amplitude.toFixed(2)}`,
    missing && `${percent(missing)} filled in`,
    offset !== null && counted(match.length, match.alignment ? "symbol" : "sample"),
    metadata(meta),
  );
  const score = span("score", hasSimilarity(match) ? similarity.toFixed(3) : distanceText);
  const title = `${id}\n${joined(place, hasSimilarity(match) && `similarity ${short(similarity)}`, `distance ${distanceText}`, details)}`;
  const onclick = () => change({ id, ...viewAround(match), match: rank });
  return element(
    "button",
    { className: "card", title, onclick },
    span("head", span("rank", String(rank)), span("name", id)),
    span("head", span("facts", place && !match.alignment ? place : joined(place, details)), score),
    ...(match.shape ? shapes(match) : []),
    neighbor_id && span("facts", `nearest: ${neighbor_id}, ${at(match.neighbor_start, match.neighbor_offset)}`),
    match.alignment && alignment(match.alignment),
  );
}
