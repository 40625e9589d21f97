// Making elements. Every text goes in as a text node, so ids and metadata are never read as HTML.

export const $ = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

export const span = (className, ...children) => element("span", { className }, ...children);

export function notice(title, text, isError = false) {
  const properties = isError ? { className: "empty error", role: "alert" } : { className: "empty" };
  return element("div", properties, element("strong", {}, title), text);
}

// Small lines on one scale, without axes. `lines` maps a class to points [x from 0 to 1, y]. A null y is a break.
export function sparklines(lines) {
  const svgElement = (tag, attributes) => {
    const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
    Object.entries(attributes).forEach(([name, value]) => made.setAttribute(name, value));
    return made;
  };
  const [low, high] = extent(Object.values(lines).flatMap((points) => points.map(([, y]) => y)));
  const svg = svgElement("svg", { class: "lines", viewBox: "0 0 1000 100", preserveAspectRatio: "none" });
  for (const [name, points] of Object.entries(lines)) {
    const steps = points.map(([x, y], index) => {
      if (y === null) return "";
      const command = index && points[index - 1][1] !== null ? "L" : "M";
      return `${command}${(1000 * x).toFixed(1)} ${(100 * ((high - y) / (high - low))).toFixed(1)}`;
    });
    svg.append(svgElement("path", { class: name, d: steps.join("") }));
  }
  return svg;
}

// The least and the greatest of values that may be null, set apart if they are equal.
export function extent(values) {
  const present = values.filter((value) => value !== null);
  if (!present.length) return [0, 1];
  const low = present.reduce((a, b) => Math.min(a, b));
  const high = present.reduce((a, b) => Math.max(a, b));
  const room = low < high ? 0 : Math.abs(low) / 100 || 1;
  return [low - room, high + room];
}

// The arrow keys move the focus among a container's buttons, of which Tab visits one.
export function moveFocusByArrows(container) {
  container.addEventListener("keydown", (event) => {
    const side = { ArrowUp: "previous", ArrowLeft: "previous", ArrowDown: "next", ArrowRight: "next" }[event.key];
    const next = side && !event.altKey && event.target[`${side}ElementSibling`];
    if (!next) return;
    event.preventDefault();
    [event.target.tabIndex, next.tabIndex] = [-1, 0];
    next.focus();
  });
}

// Mark the button at `position`, which may be -1 for none.
export function markCurrent(container, position) {
  container.querySelectorAll(":scope > button").forEach((button, index) => {
    button.ariaCurrent = index === position;
    button.tabIndex = index === Math.max(position, 0) ? 0 : -1;
  });
}
