// An item: its fields, similar items beside bought-together ones, and withdrawing or restoring it.

/** @import { Child } from "./drawing/types.js" */
/** @import { Item, View } from "./types.js" */

import { asAdmin, get, patch, send } from "./api.js";
import { el, fill, note } from "./drawing/dom.js";
import { finder } from "./finder.js";
import { listing, nameOf, picture } from "./lists.js";
import { button, command, intro, panel, problem, refill } from "./panel.js";
import { link, reload } from "./route.js";

/** @type {View} */
export async function itemView({ params }) {
  const item = params.get("id");
  if (!item) return search();
  try {
    const fields = await send(get(["items", item]));
    const lists = [
      related("Similar", item, "similar"),
      related("Bought together", item, "bought-together"),
    ];
    return [sheet(fields), el("div.pair", {}, lists)];
  } catch (error) {
    return search(el("div.card", {}, problem(error, reload)));
  }
}

/** @type {(trouble?: Child) => Child} */
const search = (trouble) => [
  intro("Item", "Find an item to see what is like it and what goes with it, or to withdraw it."),
  trouble,
  finder(),
];

/** @type {(title: string, item: string, route: string) => Child} */
function related(title, item, route) {
  const { node, load } = panel(title, listing);
  load(get(["items", item, route]));
  return node;
}

/** @type {(fields: Item) => Child} */
function sheet(fields) {
  const { item, title, available, image, ...attributes } = fields;
  const facts = Object.entries({ id: item, ...attributes })
    .map(([name, value]) => [name, [value].flat().join(", ")])
    .map(
      ([name, text]) => text !== "" && el("div", {}, el("dt.note", {}, name), el("dd", {}, text)),
    );
  const words = el(
    "div",
    {},
    el("a.note", { href: link("item") }, "‹ Find another item"),
    el("h1", {}, nameOf(fields)),
    el("dl.facts", {}, facts),
  );
  return el("div.pair", {}, el("div.sheet", {}, picture(fields), words), availability(fields));
}

/** @type {(fields: Item) => Child} */
function availability(fields) {
  const node = el("section.card.panel", { "aria-label": "Availability" });
  const trouble = el("div", {});

  /** @type {(fields: Item) => void} */
  function show({ item, available }) {
    const request = asAdmin(patch(["items", item], { available: !available }));
    /** @type {() => Promise<unknown>} */
    const change = () => send(request).then(show, (error) => fill(trouble, problem(error, change)));
    const state = el("h2", { role: "status" }, available ? "On offer" : "Withdrawn");
    const effect = available
      ? "Withdrawing takes it out of every live list at once, until it is restored."
      : "It is in no list. Restoring puts it back at once.";
    node.classList.toggle("withdrawn", !available);
    const heading = el(
      "div.heading",
      {},
      state,
      button(available ? "Withdraw" : "Restore", change),
    );
    refill(node, heading, el("div.body", {}, note(effect), fill(trouble)), command(request));
  }

  show(fields);
  return node;
}
