// An item: its fields, similar items beside bought-together ones, and withdrawing or restoring it.

/** @import { Child } from "../drawing/types.js" */
/** @import { Item, View } from "../types.js" */

import { asAdmin, asRefusal, get, meantId, patch, send } from "../api.js";
import { button, command, intro } from "../controls.js";
import { el, note } from "../drawing/dom.js";
import { finder } from "../finder.js";
import { listing, nameOf, picture } from "../rows.js";
import { problem } from "../problem.js";
import { panel, region, writer } from "../region.js";
import { link, reload } from "../route.js";

/** @type {(item: string) => Promise<Item>} */
const read = (item) => send(get(["items", item]));

/** @type {View} */
export async function itemView({ params }) {
  const typed = params.get("id");
  if (!typed) return search(params);
  try {
    const fields = await read(await meantId(typed, read));
    const lists = [
      related("Similar", fields.item, "similar"),
      related("Bought together", fields.item, "bought-together"),
    ];
    return [sheet(fields), el("div.pair", {}, lists)];
  } catch (error) {
    const refusal = asRefusal(error);
    if (refusal.isOutage) throw refusal;
    return search(params, el("div.card", {}, problem(refusal, reload)));
  }
}

/** @type {(params: URLSearchParams, trouble?: Child) => Child} */
const search = (params, trouble) => [
  intro("Item", "Find an item to see what is like it and what goes with it, or to withdraw it."),
  trouble,
  finder(params),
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
  const facts = [["item id", item], ...Object.entries(attributes)]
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
  return el("div.pair", {}, el("div.sheet", {}, picture(fields), words), availability(item));
}

/** @type {(item: string) => Child} */
function availability(item) {
  const { node, load } = region(render);
  const readAgain = () => load(() => read(item));
  const { trouble, write } = writer(readAgain);

  /** @type {(fields: Item) => Child} */
  function render({ available }) {
    const request = asAdmin(patch(["items", item], { available: !available }));
    const state = available
      ? el("h2", { role: "status" }, "On offer")
      : el("h2.wrong", { role: "status" }, "Withdrawn");
    const effect = available
      ? "Withdrawing takes it out of every live list at once, until it is restored."
      : "It is in no list. Restoring puts it back at once.";
    const change = button(available ? "Withdraw" : "Restore", () => write(request));
    return [el("div.heading", {}, state, change), note(effect), command(request)];
  }

  readAgain();
  return el("section.card", { "aria-label": "Availability" }, node, trouble);
}
