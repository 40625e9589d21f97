// The mouse and the keys on the trend.

import { $ } from "./dom.js";
import { change } from "./state.js";
import { centerOn, findBetween, isReady, pan, showReadout, zoom } from "./trend.js";

const LEAST_DRAG = 3; // pixels. Less is a click.
const ZOOM_PER_PIXEL = 0.003; // the logarithm of the factor, for each pixel of scrolling
const LINE_PIXELS = 30;

const area = $("plot-area");
let drag = null; // where it began or, in a pan, where the pointer was last

function shareAt(event) {
  const { left, width } = event.currentTarget.getBoundingClientRect();
  return Math.min(Math.max((event.clientX - left) / width, 0), 1);
}

function endDrag() {
  drag = null;
  $("brush").hidden = true;
}

const whenReady = (handle) => (event) => void (isReady() && handle(event));
const showWhole = () => change({ from: null, to: null });
const find = (left, right) => findBetween(left, right).catch(() => change({})); // main.js reports a lost server

area.onpointerdown = whenReady((event) => {
  if (event.button > 1) return;
  drag = { share: shareAt(event), isPan: event.shiftKey || event.button === 1 };
  area.setPointerCapture(event.pointerId);
});

area.onpointermove = whenReady((event) => {
  const share = shareAt(event);
  showReadout(share);
  if (drag?.isPan) {
    pan(drag.share - share);
    drag.share = share;
  } else if (drag) {
    const [left, width] = [Math.min(drag.share, share), Math.abs(share - drag.share)];
    Object.assign($("brush").style, { left: `${100 * left}%`, width: `${100 * width}%` });
    $("brush").hidden = false;
  }
});

area.onpointerup = (event) => {
  const share = shareAt(event);
  if (drag && !drag.isPan && Math.abs(share - drag.share) * area.clientWidth >= LEAST_DRAG) {
    find(Math.min(drag.share, share), Math.max(drag.share, share));
  }
  endDrag();
};

area.onpointercancel = endDrag;
area.onpointerleave = () => showReadout(null);
area.ondblclick = $("zoom-all").onclick = showWhole;

area.onwheel = (event) => {
  event.preventDefault();
  if (!isReady()) return;
  const [x, y] = [event.deltaX, event.deltaY].map((delta) => (event.deltaMode ? delta * LINE_PIXELS : delta));
  if (Math.abs(x) > Math.abs(y)) pan(x / area.clientWidth);
  else zoom(Math.exp(y * ZOOM_PER_PIXEL), shareAt(event));
};

$("overview").onpointerdown = $("overview").onpointermove = (event) => {
  if (!isReady() || event.buttons !== 1) return;
  event.currentTarget.setPointerCapture(event.pointerId);
  centerOn(shareAt(event));
};

const KEYS = {
  "+": () => zoom(0.5),
  "=": () => zoom(0.5),
  "-": () => zoom(2),
  0: showWhole,
  ArrowLeft: () => pan(-0.1),
  ArrowRight: () => pan(0.1),
  Enter: () => find(0, 1),
  Escape: endDrag,
};

$("trend").onkeydown = (event) => {
  if (!isReady() || !KEYS[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  KEYS[event.key]();
};
$("zoom-in").onclick = whenReady(KEYS["+"]);
$("zoom-out").onclick = whenReady(KEYS["-"]);
$("find-view").onclick = whenReady(KEYS.Enter);
