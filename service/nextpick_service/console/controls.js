// The small parts that views are made of: headings, buttons, forms and curl commands.

/** @import { Child } from "./drawing/types.js" */
/** @import { Call } from "./types.js" */

import { curl } from "./api.js";
import { count, el, fill } from "./drawing/dom.js";

/** @type {(title: string, ...text: Child[]) => HTMLElement} */
export const intro = (title, ...text) =>
  el("div.intro", {}, el("h1", {}, title), el("p", {}, text));

/** @type {(label: string, onclick: () => void, look?: "primary") => HTMLElement} */
export const button = (label, onclick, look) =>
  el(look ? `button.button.${look}` : "button.button", { type: "button", onclick }, label);

/**
 * The service's words, with what is in backticks set as code.
 * @type {(text: string) => Child}
 */
export const withCode = (text) =>
  text.split("`").map((part, n) => (n % 2 ? el("code", {}, part) : part));

/**
 * A placement's fields in a line, such as "kind: similar · n: 6".
 * @type {(fields: Record<string, any>) => string}
 */
export function inBrief({ options, ...fields }) {
  /** @type {(value: unknown) => string} */
  const text = (value) =>
    (Object(value) === value ? Object.values(Object(value)) : [value]).join(", ");
  const entries = Object.entries({ ...fields, ...options });
  return entries.map(([name, value]) => `${name}: ${text(value) || "none"}`).join(" · ");
}

/**
 * Fill a node. If the keyboard's focus was inside, it stays at the same place, or else on the node.
 * @type {(node: HTMLElement, ...children: Child[]) => void}
 */
export function refill(node, ...children) {
  const stops = () =>
    [...node.querySelectorAll("a, summary, :enabled")].filter((n) => n instanceof HTMLElement);
  const place = stops().findIndex((stop) => stop === document.activeElement);
  fill(node, children);
  if (place < 0) return;
  node.tabIndex = -1;
  (stops()[place] ?? stops().at(-1) ?? node).focus({ preventScroll: true });
}

/** @type {(request: Call) => HTMLElement} */
export function command(request) {
  const code = el("code", {}, curl(request));
  const copy = el("button", { type: "button", "aria-live": "polite" }, "Copy");
  copy.addEventListener("click", async () => {
    getSelection()?.selectAllChildren(code);
    // Browsers give no clipboard to a page on plain HTTP, unless it is on localhost.
    await navigator.clipboard?.writeText(code.textContent);
    fill(copy, navigator.clipboard ? "Copied" : "Selected");
  });
  return el("div.command", {}, code, copy);
}

/**
 * A form of one field.
 * @type {(field: object, action: string, onAnswer: (value: string) => void) => HTMLElement}
 */
export function ask(field, action, onAnswer) {
  const input = el("input", { required: true, autocomplete: "off", spellcheck: "false", ...field });
  /** @type {(event: Event) => void} */
  const onsubmit = (event) => {
    event.preventDefault();
    onAnswer(input.value);
  };
  return el("form.ask", { onsubmit }, input, el("button.button.primary", {}, action));
}

/** @type {(label: Child, checked: boolean, onToggle: (checked: boolean) => void) => Node} */
export function toggle(label, checked, onToggle) {
  /** @type {(event: {target: HTMLInputElement}) => void} */
  const onchange = (event) => onToggle(event.target.checked);
  return el("label.toggle", {}, el("input", { type: "checkbox", checked, onchange }), label);
}

/**
 * Buttons to the pages beside this one, if there are any.
 * @type {(offset: number, size: number, total: number, turnTo: (offset: number) => void) => Child}
 */
export function pager(offset, size, total, turnTo) {
  /** @type {(label: string, to: number) => HTMLElement} */
  const turn = (label, to) =>
    el("button.button", { disabled: to < 0 || to >= total, onclick: () => turnTo(to) }, label);
  const range = `${offset + 1}–${Math.min(offset + size, total)} of ${count(total)}`;
  const buttons = [turn("Previous", offset - size), turn("Next", offset + size)];
  return total > size && el("div.pager", {}, el("span.note", {}, range), buttons);
}
