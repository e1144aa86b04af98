// Try it, and Cart: pick items and watch the list follow. The picks live only in the address.

/** @import { Child } from "../drawing/types.js" */
/** @import { Call, Item, Listing, OnPick, View } from "../types.js" */

import { post } from "../api.js";
import { button, intro, refill, toggle } from "../controls.js";
import { HUES } from "../drawing/charts.js";
import { el, note } from "../drawing/dom.js";
import { finder } from "../finder.js";
import { describe, listing, nameOf } from "../rows.js";
import { panel } from "../region.js";
import { remember } from "../route.js";
import { slide, threads } from "../threads.js";

const THREADS = "A thread runs from a pick to each item that it lifted. Thicker is stronger.";

/** @type {View} */
export const tryView = ({ params }) => [
  intro(
    "Try it",
    "Click items as a made-up visitor, and watch the list change. Nothing is stored.",
  ),
  bench(params, {
    holder: "Your visitor",
    hint: "No clicks yet. Pick anything from the catalogue or the list.",
    title: "Next picks",
    mayRepeat: true,
    request: (history, options) => post(["recommend"], { history, ...options }),
  }),
];

/** @type {View} */
export const cartView = ({ params }) => [
  intro("Cart", "Fill a cart, and see what goes with it. Nothing is stored."),
  bench(params, {
    holder: "In the cart",
    hint: "The cart is empty. Add anything from the catalogue or the list.",
    title: "Bought together",
    request: (items, options) => post(["bought-together"], { items, ...options }),
  }),
];

/**
 * @param {URLSearchParams} params
 * @param {object} kind
 * @param {string} kind.holder The heading of the picks.
 * @param {string} kind.hint What stands there while there are none.
 * @param {string} kind.title The heading of the list.
 * @param {boolean} [kind.mayRepeat]
 * @param {(picks: string[], options: object) => Call} kind.request
 */
function bench(params, { holder, hint, title, mayRepeat, request }) {
  /** @type {Map<string, number>} */
  const hues = new Map(); // The picks, oldest first, each with its colour.
  let repeats = Boolean(mayRepeat) && params.has("repeats");
  /** @type {(item: string) => number | undefined} */
  const hueOf = (item) => hues.get(item);
  /** @type {(answer: Listing) => Promise<Child>} */
  const render = (answer) => listing(answer, { onPick: pick, hueOf });
  /** @type {(allowed: boolean) => void} */
  const allowRepeats = (allowed) => {
    repeats = allowed;
    change();
  };
  const list = panel(title, render, mayRepeat && toggle("Allow repeats", repeats, allowRepeats));
  const tags = el("div.tags", {});
  const picks = el("section.picks", { "aria-label": holder }, el("h2", {}, holder), tags);
  const node = el("div.bench", {}, finder(params, pick), picks, list.node);
  const redrawThreads = threads(node);
  list.body.addEventListener("shown", redrawThreads);
  list.body.addEventListener("shown", slide(list.node));

  /** @type {OnPick} */
  function add(item) {
    /** @type {(hue: number) => number} */
    const uses = (hue) => [...hues.values()].filter((used) => used === hue).length;
    const all = Array.from({ length: HUES }, (_, n) => n);
    const hue = hueOf(item) ?? all.sort((a, b) => uses(a) - uses(b))[0];
    hues.delete(item);
    hues.set(item, hue);
  }

  /** @type {OnPick} */
  function pick(item) {
    add(item);
    change();
  }

  /** @type {(...items: string[]) => void} */
  function drop(...items) {
    items.forEach((item) => hues.delete(item));
    change();
  }

  /** @type {(fields: Item) => HTMLElement} */
  function tag(fields) {
    const { item } = fields;
    const label = { "aria-label": `Remove ${nameOf(fields)}`, title: nameOf(fields) };
    const attributes = {
      ...label,
      "data-item": item,
      "data-hue": hueOf(item),
      onclick: () => drop(item),
    };
    return el("button.tag", attributes, el("span", {}, nameOf(fields)), "×");
  }

  /** On a narrow screen the list is below the catalogue, so the page moves to it. */
  async function change() {
    remember({ item: [...hues.keys()], repeats });
    await update();
    const { top } = list.node.getBoundingClientRect();
    if (top > innerHeight / 2 || top < 0) picks.scrollIntoView();
  }

  async function update() {
    const items = [...hues.keys()];
    list.load(request(items, { reasons: true, ...(repeats && { repeats }) }));
    const fields = await Promise.all(items.map(describe));
    if (JSON.stringify(items) !== JSON.stringify([...hues.keys()])) return;
    const clear = button("Start again", () => drop(...items));
    refill(tags, items.length ? [fields.map(tag), clear, note(THREADS)] : el("p.hint", {}, hint));
    redrawThreads();
  }

  params.getAll("item").filter(Boolean).forEach(add);
  update();
  return node;
}
