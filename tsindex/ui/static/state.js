// The state of the page: texts by name, kept in the fragment of the address so that reload and Back work.
//
//   the list     text, filter, page
//   the view     id, from, to, match (the rank that is shown), motif
//   the query    ask (find, search, motifs or discords), and its source: like, start, stop; upload, item, items; typed;
//                or the window and the sequence (within) that the page chose for motifs and discords
//   its options  the names of the fields in #options, and channels

const OF_ONE_QUERY = [
  "match",
  "motif",
  "like",
  "start",
  "stop",
  "upload",
  "item",
  "items",
  "typed",
  "window",
  "within",
];
const REPLACE_DELAY = 150; // milliseconds. Browsers limit how often the address may change.

const fromAddress = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
const listeners = [];
let replacing = null;

export let state = fromAddress();

export function onChange(listener) {
  listeners.push(listener);
}

function replaceAddress() {
  clearTimeout(replacing);
  replacing = null;
  history.replaceState(null, "", `#${new URLSearchParams(state)}`);
}

// A null or empty value removes its name. With `replace`, Back passes over the change.
export function change(changes, { replace = false } = {}) {
  const before = state;
  if (!replace && replacing) replaceAddress();
  const entries = Object.entries({ ...state, ...changes }).filter(([, value]) => (value ?? "") !== "");
  state = Object.fromEntries(entries.map(([name, value]) => [name, String(value)]));
  if (replace) replacing ??= setTimeout(replaceAddress, REPLACE_DELAY);
  else if (JSON.stringify(state) !== JSON.stringify(before))
    history.pushState(null, "", `#${new URLSearchParams(state)}`);
  listeners.forEach((listener) => listener());
}

// A new query keeps the options of the last one, and "only in this sequence" then means the open one.
export function ask(call, source = {}) {
  const cleared = Object.fromEntries(OF_ONE_QUERY.map((name) => [name, null]));
  change({ ...cleared, ask: call, only: state.only && state.id, ...source });
}

addEventListener("popstate", () => {
  state = fromAddress();
  listeners.forEach((listener) => listener());
});

// Returns a function that runs `load` whenever `key()` has changed, or when it is forced to. One load runs at a time,
// so a burst of changes ends with the last, and `element` is marked as busy until then.
export function follower(element, key, load) {
  let loadedKey = null;
  let isRunning = false;
  return async (force = false) => {
    if (force) loadedKey = null;
    if (isRunning) return;
    isRunning = true;
    try {
      while (loadedKey !== JSON.stringify(key())) {
        loadedKey = JSON.stringify(key());
        element.ariaBusy = true;
        await load();
      }
    } finally {
      element.ariaBusy = isRunning = false;
    }
  };
}
