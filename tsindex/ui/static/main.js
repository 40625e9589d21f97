// Starts the page, shows each panel when the state changes, and follows the commits of other processes.

import { cancel, showMatches } from "./answer.js";
import { get } from "./api.js";
import { $, notice } from "./dom.js";
import "./files.js";
import { showList } from "./list.js";
import { setUpOptions, showOptions } from "./options.js";
import { onChange, state } from "./state.js";
import { counted, joined, sentence } from "./text.js";
import { showViewer } from "./viewer.js";

const POLL_INTERVAL = 2000; // milliseconds
const WARMING = "Warming up. The first start compiles for this machine.";

let info = null;

// `isStale` says that the index has changed.
function show(isStale = false) {
  if (!info?.sequences) return;
  document.title = joined(state.id, $("index-name").textContent);
  showList(isStale);
  showOptions();
  showViewer(info, isStale);
  showMatches(info, isStale);
}

// A notice in place of the panels, or null for the panels.
function block(why) {
  $("blocked").hidden = !why;
  $("blocked").replaceChildren(why ?? "");
  document.querySelectorAll("nav, main").forEach((panel) => (panel.hidden = Boolean(why)));
}

function showIndex(latest) {
  const version = (each) => [each?.sequences, each?.samples, each?.bytes, each?.segments].join();
  const isStale = version(latest) !== version(info);
  info = latest;
  $("index-status").textContent = info.warm ? "" : WARMING;
  if (!isStale) return;
  $("index-name").textContent = info.path.split(/[\\/]/).findLast(Boolean);
  $("index-facts").textContent = joined(
    counted(info.sequences, "sequence"),
    counted(info.samples, info.kind === "symbolic" ? "symbol" : "sample"),
    info.channels > 1 && counted(info.channels, "channel"),
  );
  if (!info.sequences)
    return block(notice("The index is empty", "Add files with “tsindex add”, and they appear here."));
  if (!document.body.dataset.kind) setUpOptions(info);
  document.body.dataset.kind = info.kind;
  block(null);
  show(true);
}

async function poll() {
  const latest = await get("info").catch((error) => {
    if (info) $("index-status").textContent = sentence(error.message);
    else block(notice("Cannot open the index", sentence(error.message), true));
  });
  if (latest) showIndex(latest);
  if (info) setTimeout(poll, info.warm ? POLL_INTERVAL : POLL_INTERVAL / 4);
}

const FOCUS_KEYS = { "/": "#list-form input", t: "#trend", m: ".card[tabindex='0']" };

addEventListener("keydown", (event) => {
  if (event.key === "Escape") cancel();
  if (!FOCUS_KEYS[event.key] || event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select"))
    return;
  event.preventDefault();
  document.querySelector(FOCUS_KEYS[event.key])?.focus();
});

onChange(show);
poll();
