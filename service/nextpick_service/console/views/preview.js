// The list that a placement would give, saved or not. It is not recorded, and enrols nobody.

/** @import { Values, View } from "../types.js" */

import { asAdmin, post } from "../api.js";
import { el, fill } from "../drawing/dom.js";
import { form, onPause } from "../form.js";
import { panel } from "../region.js";
import { listing } from "../rows.js";
import { fieldsOf, kinds, split } from "../schema.js";
import { examples } from "../suggestions.js";

/** What each subject of a kind is asked with, beside the user. */
const ASKED = new Map([
  ["item", "item"],
  ["cart", "items"],
  ["items", "items"],
]);

/**
 * A card, and the function that shows another layout in it.
 * @param {Parameters<View>[0]} visit
 * @param {Values} layout
 */
export async function preview({ model }, layout) {
  const [table, schemas, values] = await Promise.all([
    kinds(),
    fieldsOf("POST /placements/preview"),
    examples(model),
  ]);
  const asking = el("div.asking", {});
  const list = panel("Preview", (answer) => listing(answer, { kind: layout.kind }));
  list.body.before(asking);
  let names = [""];

  function load() {
    const body = { placement: layout, ...split(values, names)[0] };
    list.load(asAdmin(post(["placements", "preview"], body)));
  }

  /** @type {(changed: Values) => void} */
  function show(changed) {
    layout = changed;
    const before = names.join();
    names = ["user", ASKED.get(table.get(layout.kind)?.subject ?? "") ?? []].flat();
    if (names.join() !== before) fill(asking, form(split(schemas, names)[0], values));
    load();
  }

  onPause(asking, load);
  show(layout);
  return { node: list.node, show };
}
