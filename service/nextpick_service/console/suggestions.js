// Ids to choose from while typing, and ids to start a form with.

/** @import { Child } from "./drawing/types.js" */
/** @import { Item, ModelCard, Values, Version } from "./types.js" */

import { get, send } from "./api.js";
import { el, fill } from "./drawing/dom.js";

/** The fields that say whom and what a list is for. */
export const SUBJECTS = ["user", "item", "items", "history"];
const ITEM_FIELDS = ["item", "items", "history", "exclude", "pins"];

let made = 0;

/** @type {(q: string) => Promise<Item[]>} */
const search = async (q) => (await send(get(["items"], { q, n: 8 }))).items;

/** @type {(typed: string) => Promise<Child>} */
const items = async (typed) =>
  (await search(typed)).map(({ item, title }) =>
    el("option", { value: item }, title && `${title} · ${item}`),
  );

/** @type {() => Promise<Child>} */
async function versions() {
  /** @type {{versions: Version[]}} */
  const { versions } = await send(get(["models"]));
  return versions.map(({ version }) => el("option", { value: version }));
}

/**
 * The list that an input offers, if its field holds an item or a version.
 * @type {(field: string, input: HTMLInputElement) => Child}
 */
export function suggesting(field, input) {
  const source = ITEM_FIELDS.includes(field) ? items : field === "model" && versions;
  if (!source) return null;
  const list = el("datalist", { id: `suggestions-${made++}` });
  const suggest = async () => {
    const typed = input.value;
    const options = await source(typed).catch(() => null);
    if (typed === input.value) fill(list, options);
  };
  input.setAttribute("list", list.id);
  input.addEventListener("focus", suggest);
  input.addEventListener("input", suggest);
  return list;
}

/**
 * Something to ask about, so that a list shows at once: the most popular items.
 * @type {(model: ModelCard) => Promise<Values>}
 */
export async function examples({ synthetic }) {
  const ids = (await search("")).slice(0, 3).map(({ item }) => item);
  return {
    ...(ids.length && { item: ids[0], items: ids }),
    ...(synthetic && { user: "customer-1" }),
  };
}
