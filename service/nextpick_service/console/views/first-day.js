// A shop with no trained model: what it has sent so far, and what to send next.

/** @import { Child } from "../drawing/types.js" */
/** @import { FirstDay } from "../types.js" */

import { asAdmin, post, put } from "../api.js";
import { command, withCode } from "../controls.js";
import { count, counted, el, note } from "../drawing/dom.js";

/** The name of the model that serves until one is trained. */
export const FIRST_DAY = "first-day";

const ITEM = { item: "mug-red", title: "Red mug", categories: ["Kitchen"], price: 9.5 };
const EVENT = { user: "visitor-1", item: ITEM.item, type: "view" };

/** @type {(day: FirstDay) => Child} */
export function firstDay({ items, events, events_wanted, missing, advice }) {
  const meter = el("progress", { value: events, max: events_wanted, "aria-label": "Events" });
  const products = [
    el("h3", {}, `1. Products: ${counted(items, "item")}`),
    missing.includes("items")
      ? command(asAdmin(put(["items"], [ITEM])))
      : note("Lists already work, from titles and categories."),
  ];
  const clicks = [
    el("h3", {}, `2. Clicks and orders: ${count(events)} of ${count(events_wanted)}`),
    meter,
    missing.includes("events") && command(post(["events"], [EVENT])),
  ];
  return el(
    "section.card",
    { "aria-label": "First day" },
    el("h2", {}, "What to send next"),
    el("p.advice", {}, withCode(advice)),
    el("div.multiples", {}, el("div", {}, products), el("div", {}, clicks)),
  );
}
