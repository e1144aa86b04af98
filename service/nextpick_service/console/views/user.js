// A user: their history beside their recommendations.

/** @import { Child } from "../drawing/types.js" */
/** @import { Call, Item, ModelCard, PastEvent, View } from "../types.js" */

import { asAdmin, get, meantId, send } from "../api.js";
import { ask, intro, pager, toggle } from "../controls.js";
import { counted, el, empty, moment, note, ZONE } from "../drawing/dom.js";
import { described, listing, row, rows, STORE_DOWN } from "../rows.js";
import { panel } from "../region.js";
import { go, link, offsetIn, remember } from "../route.js";

const PAGE = 10;
/** @type {[least: number, words: string][]} */
const WEIGHTS = [
  [3, "as a purchase"],
  [2, "as a cart or a like"],
  [Number.MIN_VALUE, "as a view"],
];

/** @type {(user: string, offset?: number) => Call} */
const pageOf = (user, offset) =>
  asAdmin(get(["users", user, "history"], { n: PAGE, offset: offset || null }));

/** @type {View} */
export async function userView({ params, model }) {
  const typed = params.get("id");
  const user = typed && (await meantId(typed, async (id) => (await send(pageOf(id))).total));
  const field = { "aria-label": "User id", placeholder: "User id", value: user, autofocus: !user };
  const form = ask(field, "Look up", (id) => go("user", { id }));
  const heading = intro("User", "What someone has picked, beside what they would be shown next.");
  const both = user && el("div.pair", {}, history(user, params), recommendations(user, params));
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

/** @type {(user: string, params: URLSearchParams) => Child} */
function history(user, params) {
  let offset = offsetIn(params);
  /** @type {(page: {events: PastEvent[], total: number, degraded: boolean}) => Promise<Child>} */
  const render = async ({ events, total, degraded }) => [
    degraded && el("p.warning", {}, STORE_DOWN),
    total
      ? [
          note(`${counted(total, "event")}, newest first. Times are in ${ZONE}.`),
          rows((await described(events)).map(eventRow)),
        ]
      : empty("No events", "Nothing is known of this user. Letter case matters in an id."),
    pager(offset, PAGE, total, turnTo),
  ];
  const { node, load } = panel("History", render);
  /** @type {(from: number) => void} */
  function turnTo(from) {
    offset = from;
    remember({ offset: offset || null });
    load(pageOf(user, offset));
  }
  load(pageOf(user, offset));
  return node;
}

/** @type {(fields: Item & {entry: PastEvent}) => Child} */
function eventRow(fields) {
  const { time, type, live, weight } = fields.entry;
  const counts = WEIGHTS.find(([least]) => weight >= least)?.[1];
  const detail = [
    el("span.kind", { title: `Weight ${weight}` }, type ?? (counts ? `weighs ${counts}` : "seen")),
    time && [" · ", el("time", { datetime: time }, moment(time))],
  ];
  const aside = [
    live && el("span.badge", { title: "No model has been trained on it yet." }, "Live"),
    !counts && el("span.badge.bad", {}, "Not liked"),
  ];
  return row(fields, { detail, aside });
}

/** @type {(user: string, params: URLSearchParams) => Child} */
function recommendations(user, params) {
  /** @type {(repeats: boolean) => void} */
  const show = (repeats) => load(get(["recommend", user], { reasons: true, repeats }));
  const allow = toggle("Allow repeats", params.has("repeats"), (repeats) => {
    remember({ repeats });
    show(repeats);
  });
  const { node, load } = panel("Next picks", listing, allow);
  show(params.has("repeats"));
  return node;
}
