// Drawing a trend with Plotly. The plot is static: gestures.js has the mouse and the keys.

import { $, extent } from "./dom.js";
import { time } from "./text.js";

const LINE = "#1f5fbf";
const MISSING = "#e0736b";
const GRID = "#edf0f5";
const TICK_PIXELS = 26; // the least distance between two labels of values
const CHANNEL_GAP = 0.14; // of a channel's height

// Plotly would show a number in the browser's zone, and shows a text as it is.
const isDated = (buckets) => buckets.isTimed && buckets.clock === "date";
const dateText = (buckets, x) => new Date(x + (buckets.utc_offset ?? 0)).toISOString().slice(0, -1);

export function positionText(buckets, x) {
  return isDated(buckets) ? time(dateText(buckets, x)) : `${buckets.isTimed ? "time" : "offset"} ${time(x)}`;
}

export function axisName(buckets) {
  if (!buckets.isTimed) return buckets.clock ? "By offset, as the times are out of order" : "By offset";
  if (buckets.utc_offset === undefined) return buckets.clock === "duration" ? "In seconds" : "";
  return `UTC${buckets.utc_offset < 0 ? "−" : "+"}${new Date(Math.abs(buckets.utc_offset)).toISOString().slice(11, 16)}`;
}

export function draw(buckets, view) {
  const onAxis = (x) => (isDated(buckets) ? dateText(buckets, x) : x);
  const trace = (points, yaxis, line) => {
    const [x, y] = [points.map(([x]) => onAxis(x)), points.map(([, y]) => y)];
    return { x, y, yaxis, mode: "lines", line: { ...line, simplify: false } };
  };
  const [style, area] = [getComputedStyle($("trend")), getComputedStyle($("plot-area"))];
  const [t, r, b, l] = [area.top, area.right, area.bottom, area.left].map(parseFloat);
  const count = buckets.channels.length;
  const nticks = Math.max(Math.floor($("plot-area").clientHeight / count / TICK_PIXELS), 2);
  const axis = { gridcolor: GRID, zeroline: false, automargin: false };
  const layout = {
    width: $("trend").clientWidth,
    height: $("trend").clientHeight,
    margin: { t, r, b, l, pad: 2 },
    font: { family: style.fontFamily, size: 0.88 * parseFloat(style.fontSize), color: "#5b677a" },
    showlegend: false,
    xaxis: {
      ...axis,
      type: isDated(buckets) ? "date" : "linear",
      range: view.map(onAxis),
      anchor: "free",
      position: 0,
      exponentformat: "none",
      tickangle: 0,
    },
  };
  const traces = buckets.channels.flatMap((channel, index) => {
    const line = buckets.line(channel);
    const [low, high] = extent([...channel.low, ...channel.high]);
    const room = 0.06 * (high - low);
    const domain = [1 - (index + (index < count - 1 ? 1 - CHANNEL_GAP : 1)) / count, 1 - index / count];
    const number = index ? index + 1 : "";
    layout[`yaxis${number}`] = { ...axis, type: "linear", domain, nticks, range: [low - room, high + room] };
    const holes = buckets.holes(channel, line).flatMap(([from, to]) => [
      [from, low - room],
      [to, low - room],
      [to, null],
    ]);
    return [
      trace(line, `y${number}`, { color: LINE, width: 1 }),
      trace(holes, `y${number}`, { color: MISSING, width: 7 }),
    ];
  });
  return Plotly.react($("plot"), traces, layout, { staticPlot: true });
}
