// Search of the catalogue, as you type. The words, the filter and the page are in the address.

/** @import { Child } from "./drawing/types.js" */
/** @import { Item, OnPick } from "./types.js" */

import { get, send } from "./api.js";
import { pager, toggle } from "./controls.js";
import { count, el, empty, fill } from "./drawing/dom.js";
import { row, rows } from "./rows.js";
import { panel } from "./region.js";
import { offsetIn, remember } from "./route.js";

const PAGE = 8;

/**
 * Rows call `onPick(item)`. Without it they lead to the item's own view. Enter takes the first.
 * @type {(params: URLSearchParams, onPick?: OnPick) => HTMLElement}
 */
export function finder(params, onPick) {
  let [offset, withdrawn] = [offsetIn(params), params.has("withdrawn")];
  /** @type {Promise<void>} */
  let searched;
  const input = el("input", {
    type: "search",
    value: params.get("q"),
    maxlength: 256,
    placeholder: "Search by title or id",
    "aria-label": "Search the catalogue",
    oninput: () => search(0),
    /** @param {KeyboardEvent} event */
    onkeydown: (event) => event.key === "Enter" && !event.isComposing && takeFirst(),
  });
  const results = panel("Catalogue", render, !onPick && withdrawnFilter(), input);

  function withdrawnFilter() {
    const label = el("span", {}, "Only withdrawn");
    send(get(["items"], { available: "false", n: 1 })).then(
      ({ total }) => fill(label, `Only withdrawn (${count(total)})`),
      () => {}, // The search itself says what is wrong.
    );
    return toggle(label, withdrawn, (checked) => {
      withdrawn = checked;
      search(0);
    });
  }

  /** @type {(found: {items: Item[], total: number}) => Child} */
  function render({ items, total }) {
    if (!total && withdrawn && !input.value) return empty("Nothing is withdrawn");
    if (!total) return empty("No item matches", "Try a word of a title, or an id.");
    const found = items.map((fields) => row(fields, { onPick }));
    return [rows(found), pager(offset, PAGE, total, search)];
  }

  /** @type {(from: number) => void} */
  function search(from) {
    offset = from;
    remember({ q: input.value, withdrawn, offset: offset || null });
    load();
  }

  function load() {
    const query = { q: input.value.trim(), available: withdrawn && "false", n: PAGE };
    searched = results.load(get(["items"], { ...query, offset: offset || null }));
  }

  async function takeFirst() {
    await searched;
    /** @type {HTMLElement | null} */ (results.node.querySelector(".row"))?.click();
  }

  load();
  results.node.classList.add("finder");
  return results.node;
}
