// A card that shows the answer to one request, or what went wrong, above the matching curl command.

/** @import { Child } from "./drawing/types.js" */
/** @import { Call } from "./types.js" */

import { curl, key, Refusal, send } from "./api.js";
import { count, el, empty, fill, note } from "./drawing/dom.js";
import { reload } from "./route.js";

/** @type {Record<number, string>} */
const TROUBLES = {
  0: "The service does not answer",
  404: "Not found",
  422: "That cannot be asked",
};

/** @type {(title: string, ...text: Child[]) => HTMLElement} */
export const intro = (title, ...text) =>
  el("div.intro", {}, el("h1", {}, title), el("p", {}, text));

/** @type {(label: string, onclick: () => void) => HTMLElement} */
export const button = (label, onclick) => el("button.button", { type: "button", onclick }, label);

/**
 * A card, and the function that loads it. Of overlapping loads, only the latest is shown.
 * @param {string} title
 * @param {(answer: any) => Child | Promise<Child>} render Gives the contents.
 * @param {...Child} controls
 */
export function panel(title, render, ...controls) {
  const body = el("div.body", {}, note("Loading…"));
  const footer = el("div", {});
  const heading = el("div.heading", {}, el("h2", {}, title), controls);
  const node = el("section.card.panel", { "aria-label": title }, heading, body, footer);
  /** @type {symbol} */
  let latest;

  /** @type {(request: Call) => Promise<void>} */
  async function load(request) {
    const turn = (latest = Symbol());
    node.ariaBusy = "true";
    const retry = () => load(request);
    const contents = await send(request)
      .then(render)
      .catch((error) => problem(error, retry));
    if (turn !== latest) return;
    refill(body, contents);
    fill(footer, command(request));
    node.ariaBusy = "false";
    node.dispatchEvent(new Event("shown"));
  }
  return { node, load };
}

/**
 * Fill a node. If the keyboard's focus was inside, it stays at the same place.
 * @type {(node: Element, ...children: Child[]) => void}
 */
export function refill(node, ...children) {
  const stops = () =>
    [...node.querySelectorAll("a, button:enabled")].filter((n) => n instanceof HTMLElement);
  const place = stops().findIndex((stop) => stop === document.activeElement);
  fill(node, children);
  if (place >= 0) (stops()[place] ?? stops().at(-1))?.focus({ preventScroll: true });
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

/** @type {(error: unknown, retry: () => void) => HTMLElement} */
export function problem(error, retry) {
  const { status, message } = error instanceof Refusal ? error : new Refusal(500, String(error));
  if (status === 401 || (status === 403 && key.get())) return keyForm(status);
  const node = empty(TROUBLES[status] ?? "That did not work", message);
  if (status !== 404 && status !== 422) node.append(button("Try again", retry));
  return el("div.problem", { role: "alert" }, node);
}

/** @type {(status: number) => HTMLElement} */
function keyForm(status) {
  const title = key.get() ? "That key was not accepted" : "This service needs a key";
  const [heading, variables] =
    status === 403
      ? ["This needs the admin key", "NEXTPICK_ADMIN_KEY"]
      : [title, "NEXTPICK_API_KEY or NEXTPICK_ADMIN_KEY"];
  const node = empty(heading, `Enter the value of ${variables}. It is kept for this tab only.`);
  const field = { type: "password", "aria-label": "Key", autofocus: true };
  node.append(
    ask(field, "Unlock", (value) => {
      key.set(value.trim());
      reload();
    }),
  );
  return el("div", { role: "alert" }, node);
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

/** @type {(label: string, checked: boolean, onToggle: (checked: boolean) => void) => Node} */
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
