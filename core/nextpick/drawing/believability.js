// What a shop's owner would object to in the items' lists, for each model.

/** @import { Believability } from "./types.js" */

import { card, count, note, percent, table } from "./dom.js";

/** @param {Believability[]} models */
export function believability(models) {
  if (!models.length) return null;
  const days = models[0].stale_days;
  const faults = /** @type {const} */ ([
    ["fees", "Lists with postage, a fee or an adjustment", percent],
    ["commonest", "Bought-together lists that hold the commonest item", percent],
    ["stale", `Best-sellers' similar lists with an item unsold for ${days} days`, percent],
    ["unproven", "Best-sellers' similar lists led by an item of one user", percent],
    ["untitled", "Places taken by untitled items", count],
  ]);
  const rows = faults
    .filter(([field]) => models[0][field] !== null)
    .map(([field, label, shown]) => [label, ...models.map((model) => shown(model[field] ?? 0))]);
  return card(
    "Believability",
    note("Of the items' similar and bought-together top 10s. Lower is better."),
    table("numbers", ["Fault", ...models.map(({ model }) => model)], rows),
  );
}
