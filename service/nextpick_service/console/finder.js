// Search of the catalogue, as you type.

import { get } from "./api.js";
import { el, empty } from "./drawing/dom.js";
import { row, rows } from "./lists.js";
import { pager, panel } from "./panel.js";

const PAGE = 8;

/** Rows call `onPick(item)`. Without it they lead to the item's own view. Enter takes the first. */
export function finder(onPick) {
  let offset = 0;
  let searched;
  const input = el("input", {
    type: "search",
    maxlength: 256,
    placeholder: "Search by title or id",
    "aria-label": "Search the catalogue",
    oninput: () => search(0),
    onkeydown: (event) => event.key === "Enter" && !event.isComposing && takeFirst(),
  });
  const results = panel("Catalogue", render, input);

  function render({ items, total }) {
    if (!total)
      return empty("No item matches", "Try the start of a word in a title, or a whole id.");
    const found = items.map((fields) => row(fields, { onPick }));
    return [rows(found), pager(offset, PAGE, total, search)];
  }

  function search(from) {
    offset = from;
    searched = results.load(get(["items"], { q: input.value, n: PAGE, offset }));
  }

  async function takeFirst() {
    await searched;
    results.node.querySelector(".row")?.click();
  }

  search(0);
  results.node.classList.add("finder");
  return results.node;
}
