// Elements and figures. A string always becomes a text node, so data can never be markup.

/** @import { Child, Format } from "./types.js" */

/**
 * An element, from `tag.class.class`, attributes and children. Absent ones are passed over.
 * @template {string} S
 * @param {S} selector
 * @param {Record<string, any>} attributes
 * @param {...Child} children
 */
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
  return /** @type {S extends "input" ? HTMLInputElement : HTMLElement} */ (fill(node, children));
}

/** @type {<E extends Element>(node: E, ...children: Child[]) => E} */
export function fill(node, ...children) {
  node.replaceChildren(...flatten(children));
  return node;
}

/** @type {(child: Child) => (Node | string)[]} */
function flatten(child) {
  if (Array.isArray(child)) return child.flatMap(flatten);
  return present(child) ? [child instanceof Node ? child : String(child)] : [];
}

/**
 * The page's own element that matches a selector.
 * @type {(selector: string) => HTMLElement}
 */
export const find = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

/** @type {(value: unknown) => boolean} */
const present = (value) => value !== null && value !== undefined && value !== false;

/** @type {Format} */
export const count = (number) => number.toLocaleString("en");
/** @type {(number: number, noun: string) => string} */
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
/**
 * Only none is 0% and only all is 100%: a share near either gets the digits that tell it apart.
 * @type {Format}
 */
export function percent(share) {
  const gap = 100 * Math.min(Math.abs(share), Math.abs(1 - share));
  const digits = gap < 1e-9 ? 0 : Math.max(Number(gap < 10), -Math.floor(Math.log10(gap)));
  return `${(100 * share).toLocaleString("en", { maximumFractionDigits: digits })}%`;
}
/** @type {Format} */
export const rounded = (number) => count(Number(number.toPrecision(3)));
/**
 * Money, in whatever currency the shop's prices are.
 * @type {Format}
 */
export const amount = (sum) =>
  sum.toLocaleString("en", { minimumFractionDigits: 2, maximumFractionDigits: 2 });
/** @type {(name: string) => string} */
export const capitalised = (name) => name[0].toUpperCase() + name.slice(1).replaceAll(/[-_]/g, " ");

/** @type {Format} */
export function duration(seconds) {
  const units = Object.entries({ day: 86_400, hour: 3600, minute: 60 });
  const [unit, size] = units.find(([, size]) => seconds >= size) ?? ["second", 1];
  return counted(Number((seconds / size).toPrecision(2)), unit);
}

/** @type {(time: string) => string} */
export const day = (time) =>
  new Date(time).toLocaleDateString("en-GB", { dateStyle: "medium", timeZone: "UTC" });
/** The reader's time zone, which `moment` and `clock` are in. */
export const ZONE = new Intl.DateTimeFormat().resolvedOptions().timeZone;
/** @type {(time: string) => string} */
export const moment = (time) =>
  new Date(time).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "long" });
/** @type {(time: Date) => string} */
export const clock = (time) => time.toLocaleTimeString("en-GB");

/** @type {(title: string, ...children: Child[]) => HTMLElement} */
export const card = (title, ...children) => el("section.card", {}, el("h2", {}, title), children);

/** @type {(...text: Child[]) => HTMLElement} */
export const note = (...text) => el("p.note", {}, text);

/** @type {(title: string, ...advice: Child[]) => HTMLElement} */
export const empty = (title, ...advice) =>
  el("div.empty", {}, el("strong", {}, title), el("p", {}, advice));

/**
 * Large figures, from rows of [label, value, detail].
 * @type {(rows: Child[][]) => HTMLElement}
 */
export function figures(rows) {
  const entries = rows.map(([label, value, detail]) =>
    el("div", {}, el("dt", {}, label), el("dd", {}, value), detail && el("dd.note", {}, detail)),
  );
  return el("dl.figures", {}, entries);
}

/**
 * A table whose first column names its rows.
 * @type {(kind: string, headers: string[], rows: Child[][]) => HTMLElement}
 */
export function table(kind, headers, rows) {
  const head = headers.map((header) => el("th", { scope: "col" }, header));
  /** @type {(cells: Child[]) => HTMLElement} */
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

/**
 * Radio buttons, from pairs of [value, label].
 * @type {<T>(name: string, options: [T, string][], chosen: T, onChoose: (v: T) => void) => Node}
 */
export function choice(name, options, chosen, onChoose) {
  const labels = options.map(([value, label]) => {
    const onchange = () => onChoose(value);
    const input = el("input", { type: "radio", name, checked: value === chosen, onchange });
    return el("label", {}, input, label);
  });
  return el("div.choice", { role: "radiogroup", "aria-label": name }, labels);
}
