// How a log was read: what it held, the columns chosen, and the rows skipped.

/** @import { Child, FileReading, NotProduct, Reading } from "./types.js" */

import { bar } from "./charts.js";
import { card, count, counted, day, el, figures, note, table } from "./dom.js";

/** @type {(reading: Reading) => HTMLElement} */
export function logFigures({ events, guest_events, users, items, titled_items, orders, ...log }) {
  const { first, last } = log;
  const span = first && last ? `${day(first)} to ${day(last)}` : "The log has no dates";
  return figures([
    ["Events", count(events), span],
    ["Users", count(users), guest_events ? `and ${counted(guest_events, "guest event")}` : null],
    ["Items", count(items + log.items_without_events), `${count(titled_items)} with a title`],
    ["Orders", count(orders)],
  ]);
}

/** @type {(reading: Reading) => HTMLElement} */
export function howItWasRead({ files, item_file, events, skipped, not_products = [] }) {
  /** @type {[string, number][]} */
  const fates = [["kept as events", events], ...Object.entries(skipped)];
  const top = Math.max(...fates.map(([, rows]) => rows));
  const rows = fates.map(([fate, mean], n) => [fate, bar({ mean }, top, count, n === 0)]);
  const tally = el(
    "div",
    {},
    el("h3", {}, "Where the rows went"),
    table("bars.wordy", ["Rows", "How many"], rows),
    fates.length === 1 && note("No row was skipped."),
  );
  const columns = [...files, item_file].map((file) => file && fileColumns(file));
  return card(
    "How the log was read",
    el("div.multiples", {}, columns, tally),
    setAside(not_products),
  );
}

/** @type {(found: NotProduct[]) => Child} */
function setAside(found) {
  const names = found.map(({ item, title }) => (title ? `${title} (${item})` : item));
  return (
    found.length > 0 &&
    note(`Set aside as no products: ${names.join(", ")}. Overrule that with --product ID.`)
  );
}

/** @type {(file: FileReading) => HTMLElement} */
function fileColumns({ name, rows, columns, unused_columns, rejected }) {
  const chosen = Object.entries(columns).map(([role, { column, why }]) => [
    role,
    el("code", {}, column),
    why,
  ]);
  return el(
    "div",
    {},
    el("h3", {}, `${name}, ${counted(rows, "row")}`),
    table("columns", ["Role", "Column", "Why"], chosen),
    unused_columns.length > 0 && note(`Not used: ${unused_columns.join(", ")}.`),
    Object.entries(rejected).map(([why, at]) => note(`Rejected, ${why}: line ${at.join(", ")}.`)),
  );
}
