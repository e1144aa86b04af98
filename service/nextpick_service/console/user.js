// A user: their history beside their recommendations.

/** @import { Child } from "./drawing/types.js" */
/** @import { Item, ModelCard, PastEvent, View } from "./types.js" */

import { asAdmin, get } from "./api.js";
import { counted, day, el, empty, note } from "./drawing/dom.js";
import { described, listing, row, rows, STORE_DOWN } from "./lists.js";
import { ask, intro, pager, panel, toggle } from "./panel.js";
import { go, link } from "./route.js";

const PAGE = 10;

/** @type {View} */
export function userView({ params, model }) {
  const user = params.get("id");
  const field = { "aria-label": "User id", placeholder: "User id", value: user, autofocus: !user };
  const form = ask(field, "Look up", (id) => go("user", { id }));
  const heading = intro("User", "What someone has picked, beside what they would be shown next.");
  const both = user && el("div.pair", {}, history(user), recommendations(user));
  return [el("div.top", {}, heading, form), both || invitation(model)];
}

/** @type {(model: ModelCard) => Child} */
function invitation({ users, synthetic }) {
  const example = el("a", { href: link("user", { id: "customer-1" }) }, "customer-1");
  const advice = `Enter an id as it stands in your log. The model knows ${counted(users, "user")}.`;
  return el(
    "div.card",
    {},
    empty("Who shall it be?", advice, synthetic && [" Try ", example, "."]),
  );
}

/** @type {(user: string) => Child} */
function history(user) {
  let offset = 0;
  /** @type {(page: {events: PastEvent[], total: number, degraded: boolean}) => Promise<Child>} */
  const render = async ({ events, total, degraded }) => [
    degraded && el("p.warning", {}, STORE_DOWN),
    total
      ? [
          note(`${counted(total, "event")}, newest first.`),
          rows((await described(events)).map(eventRow)),
        ]
      : empty("No events", "Nothing is known of this user. Ids are matched exactly as typed."),
    pager(offset, PAGE, total, turnTo),
  ];
  const { node, load } = panel("History", render);
  /** @type {(from: number) => void} */
  function turnTo(from) {
    offset = from;
    load(asAdmin(get(["users", user, "history"], { n: PAGE, offset })));
  }
  turnTo(0);
  return node;
}

/** @type {(fields: Item & {entry: PastEvent}) => Child} */
function eventRow(fields) {
  const { time, live, weight } = fields.entry;
  const aside = [
    live && el("span.badge", { title: "No model has been trained on it yet." }, "Live"),
    weight === 0 && el("span.badge.bad", {}, "Not liked"),
    time && el("time", { datetime: time, title: time }, day(time)),
  ];
  return row(fields, { aside });
}

/** @type {(user: string) => Child} */
function recommendations(user) {
  /** @type {(repeats: boolean) => void} */
  const show = (repeats) => load(get(["recommend", user], { reasons: true, repeats }));
  const { node, load } = panel("Next picks", listing, toggle("Allow repeats", false, show));
  show(false);
  return node;
}
