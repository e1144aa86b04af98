// Search of the catalogue, as you type.

/** @import { Child } from "./drawing/types.js" */
/** @import { Item, OnPick } from "./types.js" */

import { get } from "./api.js";
import { el, empty } from "./drawing/dom.js";
import { row, rows } from "./lists.js";
import { pager, panel } from "./panel.js";

const PAGE = 8;

/**
 * Rows call `onPick(item)`. Without it they lead to the item's own view. Enter takes the first.
 * @type {(onPick?: OnPick) => HTMLElement}
 */
export function finder(onPick) {
  let offset = 0;
  /** @type {Promise<void>} */
  let searched;
  const input = el("input", {
    type: "search",
    maxlength: 256,
    placeholder: "Search by title or id",
    "aria-label": "Search the catalogue",
    oninput: () => search(0),
    /** @param {KeyboardEvent} event */
    onkeydown: (event) => event.key === "Enter" && !event.isComposing && takeFirst(),
  });
  const results = panel("Catalogue", render, input);

  /** @type {(found: {items: Item[], total: number}) => Child} */
  function render({ items, total }) {
    if (!total)
      return empty("No item matches", "Try the start of a word in a title, or a whole id.");
    const found = items.map((fields) => row(fields, { onPick }));
    return [rows(found), pager(offset, PAGE, total, search)];
  }

  /** @type {(from: number) => void} */
  function search(from) {
    offset = from;
    searched = results.load(get(["items"], { q: input.value, n: PAGE, offset }));
  }

  async function takeFirst() {
    await searched;
    /** @type {HTMLElement | null} */ (results.node.querySelector(".row"))?.click();
  }

  search(0);
  results.node.classList.add("finder");
  return results.node;
}
