// Items as rows, and a list's answer as rows with their reasons.

/** @import { Child } from "./drawing/types.js" */
/** @import { Item, Listing, OnPick, Pick, Reason } from "./types.js" */

import { get, send } from "./api.js";
import { capitalised, el, empty } from "./drawing/dom.js";
import { link } from "./route.js";
import { kinds } from "./schema.js";

const FALLBACK = "Trending: the model has nothing more to go on.";
const PLACED = { pin: "Pinned", trial: "On trial", fallback: "Fallback" };
const DESCRIBED = 50; // Rows after these go without a picture and a price, which cost a request.
export const STORE_DOWN = "The store is down, so live events are missing here.";
const WEAK_REASON = 0.15; // As a share of the item's strongest.

/** @type {Map<string, Promise<Item>>} */
const known = new Map();

/**
 * An item's fields, which lists leave out. An item outside the catalogue has only its id.
 * @type {(item: string) => Promise<Item>}
 */
export function describe(item) {
  const bare = () => {
    known.delete(item);
    return { item };
  };
  const fields = known.get(item) ?? send(get(["items", item])).catch(bare);
  known.set(item, fields);
  return fields;
}

export const forgetItems = () => known.clear();

/** @type {<T extends Item>(entries: T[]) => Promise<(Item & {entry: T})[]>} */
export const described = (entries) =>
  Promise.all(
    entries.map(async (entry, n) => {
      const { item, title } = entry;
      return { item, title, ...(n < DESCRIBED && (await describe(item))), entry };
    }),
  );

/** @type {(fields: Item) => string} */
export const nameOf = ({ item, title }) => title || item;

/** @type {(pick: Pick) => Reason[]} */
const mainReasons = ({ reasons = [] }) =>
  reasons.filter(({ contribution }) => contribution >= WEAK_REASON * reasons[0].contribution);

/** @type {(fields: Item) => HTMLElement} */
export function picture({ image }) {
  const isWeb = image && /^https?:$/.test(URL.parse(image, location.href)?.protocol ?? "");
  /** @type {(event: {target: Element}) => void} */
  const onerror = (event) => event.target.remove();
  return el("span.picture", {}, isWeb ? el("img", { src: image, alt: "", onerror }) : null);
}

/** @type {(fields: Item) => string} */
export function summary({ item, title, categories = [], price }) {
  const parts = [
    categories.join(", "),
    typeof price === "number" && price.toFixed(2),
    title && item,
  ];
  return parts.filter(Boolean).join(" · ");
}

/**
 * With `onPick`, a row is a button with a link to its item beside it. Without, it is that link.
 * @param {Item} fields
 * @param {{detail?: Child, aside?: Child, onPick?: OnPick}} [options]
 */
export function row(fields, { detail = summary(fields), aside, onPick } = {}) {
  const name = nameOf(fields);
  const href = link("item", { id: fields.item });
  const contents = [
    picture(fields),
    el("span.words", {}, el("span.title", { title: name }, name), el("span.detail", {}, detail)),
    fields.available === false && el("span.badge.bad", {}, "Withdrawn"),
    aside && el("span.aside", {}, aside),
  ];
  const parts = onPick
    ? [
        el("button.row", { onclick: () => onPick(fields.item) }, contents),
        el("a.open", { href, "aria-label": `Look up ${name}`, title: "Look up" }, "›"),
      ]
    : el("a.row", { href }, contents);
  return el("li", { "data-item": fields.item }, parts);
}

/** @type {(items: Child) => HTMLElement} */
export const rows = (items) => el("ol.rows", {}, items);

/**
 * A list's answer as rows. `kind` is what was asked for, and `hueOf` gives a reason's colour.
 * @param {Listing} answer
 * @param {{kind?: string, onPick?: OnPick, hueOf?: (item: string) => number | undefined}} [options]
 */
export async function listing({ items, source, degraded }, { kind, onPick, hueOf } = {}) {
  if (source === "external") return empty("Your own list", "nextpick gives only a list id here.");
  const fellBack = source === "trending" && kind !== source;
  const about = (await kinds()).get(source)?.description.split(/(?<=\.) /)[0];
  /** @type {(reason: Reason) => Child} */
  const reason = ({ kind, item, title, contribution }) => {
    if (item === null) return el("span.reason", {}, "rising now");
    const name = `${kind === "follows" ? "often follows " : ""}${title || item}`;
    const data = { "data-item": item, "data-contribution": contribution };
    return el("span.key.reason", { ...data, "data-hue": hueOf?.(item), title: name }, name);
  };
  /** @type {(fields: Item & {entry: Pick}) => Child} */
  const pickRow = (fields) => {
    const reasons = mainReasons(fields.entry);
    const lead = reasons.every(({ kind }) => kind === "history") ? "Because of" : "Why:";
    const detail = reasons.length ? [lead, reasons.map(reason)] : unexplained(fields);
    const { placed, score } = fields.entry;
    const aside = placed ? el("span.badge", {}, PLACED[placed]) : score.toFixed(2);
    return row(fields, { detail, aside, onPick });
  };
  /** @type {(fields: Item & {entry: Pick}) => string} */
  const unexplained = (fields) => {
    const why = fellBack ? "Trending" : !kind && fields.entry.reasons && "No one item lifted it";
    return [why, summary(fields)].filter(Boolean).join(" · ");
  };
  const origin = fellBack ? FALLBACK : `${capitalised(source)}: ${about}`;
  return [
    degraded && el("p.warning", { role: "alert" }, STORE_DOWN),
    el("p.source.note", { "data-source": source }, origin, el("span", {}, "Score")),
    items.length
      ? el("ol.rows.ranked", {}, (await described(items)).map(pickRow))
      : empty("Nothing to list", "No item that is on offer fits."),
  ];
}
