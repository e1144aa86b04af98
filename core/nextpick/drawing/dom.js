// Elements and figures. A string always becomes a text node, so data can never be markup.

/** An element, from `tag.class.class`, attributes and children. Absent ones are passed over. */
export function el(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = ["svg", "path"].includes(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  if (classes.length) node.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (!present(value)) continue;
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) node.style.setProperty(name, value);
    else node.setAttribute(name, value);
  }
  return fill(node, children);
}

export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter(present));
  return node;
}

const present = (value) => value !== null && value !== undefined && value !== false;

export const count = (number) => number.toLocaleString("en");
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const percent = (share) => `${Math.round(100 * share)}%`;
export const rounded = (number) => count(Number(number.toPrecision(3)));
export const day = (time) =>
  new Date(time).toLocaleDateString("en-GB", { dateStyle: "medium", timeZone: "UTC" });

export const card = (title, ...children) => el("section.card", {}, el("h2", {}, title), children);

export const note = (...text) => el("p.note", {}, text);

export const empty = (title, ...advice) =>
  el("div.empty", {}, el("strong", {}, title), el("p", {}, advice));

/** Large figures, from rows of [label, value, detail]. */
export function figures(rows) {
  const figure = ([label, value, detail]) =>
    el("div", {}, el("dt", {}, label), el("dd", {}, value), detail && el("dd.note", {}, detail));
  return el("dl.figures", {}, rows.map(figure));
}

/** A table whose first column names its rows. */
export function table(kind, headers, rows) {
  const head = headers.map((header) => el("th", { scope: "col" }, header));
  const row = ([name, ...cells]) =>
    el(
      "tr",
      {},
      el("th", { scope: "row" }, name),
      cells.map((cell) => el("td", {}, cell)),
    );
  return el(
    `table.${kind}`,
    {},
    el("thead", {}, el("tr", {}, head)),
    el("tbody", {}, rows.map(row)),
  );
}

/** Radio buttons, from pairs of [value, label]. */
export function choice(name, options, chosen, onChoose) {
  const option = ([value, label]) => {
    const onchange = () => onChoose(value);
    const input = el("input", { type: "radio", name, checked: value === chosen, onchange });
    return el("label", {}, input, label);
  };
  return el("div.choice", { role: "radiogroup", "aria-label": name }, options.map(option));
}
