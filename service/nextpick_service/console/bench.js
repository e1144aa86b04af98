// Try it, and Cart: pick items and watch the list follow. The picks live only in the address.

import { post } from "./api.js";
import { HUES } from "./drawing/charts.js";
import { el, note } from "./drawing/dom.js";
import { finder } from "./finder.js";
import { describe, listing, nameOf } from "./lists.js";
import { button, intro, panel, refill, toggle } from "./panel.js";
import { remember } from "./route.js";
import { slide, threads } from "./threads.js";

const THREADS = "A thread runs from a pick to each item that it lifted. Thicker is stronger.";

export const tryView = ({ params, signal }) => [
  intro(
    "Try it",
    "Click items as a made-up visitor, and watch the list change. Nothing is stored.",
  ),
  bench(params, signal, {
    holder: "Your visitor",
    hint: "No clicks yet. Pick anything from the catalogue or the list.",
    title: "Next picks",
    mayRepeat: true,
    request: (history, options) => post(["recommend"], { history, ...options }),
  }),
];

export const cartView = ({ params, signal }) => [
  intro("Cart", "Fill a cart, and see what goes with it. Nothing is stored."),
  bench(params, signal, {
    holder: "In the cart",
    hint: "The cart is empty. Add anything from the catalogue or the list.",
    title: "Bought together",
    request: (items, options) => post(["bought-together"], { items, ...options }),
  }),
];

function bench(params, signal, { holder, hint, title, mayRepeat, request }) {
  const hues = new Map(); // The picks, oldest first, each with its colour.
  let repeats = Boolean(mayRepeat) && params.has("repeats");
  const hueOf = (item) => hues.get(item);
  const render = (answer) => listing(answer, { onPick: pick, hueOf });
  const allowRepeats = (allowed) => {
    repeats = allowed;
    update();
  };
  const list = panel(title, render, mayRepeat && toggle("Allow repeats", repeats, allowRepeats));
  const tags = el("div.tags", {});
  const picks = el("section.picks", { "aria-label": holder }, el("h2", {}, holder), tags);
  const node = el("div.bench", {}, finder(pick), picks, list.node);
  const redrawThreads = threads(node, signal);
  list.node.addEventListener("shown", redrawThreads);
  list.node.addEventListener("shown", slide(list.node));

  function add(item) {
    const uses = (hue) => [...hues.values()].filter((used) => used === hue).length;
    const all = Array.from({ length: HUES }, (_, n) => n);
    const hue = hueOf(item) ?? all.sort((a, b) => uses(a) - uses(b))[0];
    hues.delete(item);
    hues.set(item, hue);
  }

  function pick(item) {
    add(item);
    update();
  }

  function drop(...items) {
    items.forEach((item) => hues.delete(item));
    update();
  }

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

  async function update() {
    const items = [...hues.keys()];
    const state = [...items.map((item) => ["item", item]), ...(repeats ? [["repeats", 1]] : [])];
    if (!signal.aborted) remember(state);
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
