// Every kind of list with every option, as the service's own table of kinds has them.

/** @import { Call, Route, Schema, Values, View } from "../types.js" */

import { intro } from "../controls.js";
import { capitalised, card, choice, el } from "../drawing/dom.js";
import { form, onPause } from "../form.js";
import { panel } from "../region.js";
import { go, remember } from "../route.js";
import { listing } from "../rows.js";
import { kinds, split } from "../schema.js";
import { examples, SUBJECTS } from "../suggestions.js";

/** @type {View} */
export async function listsView({ params, model }) {
  const [table, suggested] = await Promise.all([kinds(), examples(model)]);
  const kind = table.get(params.get("kind") ?? "") ?? [...table.values()][0];
  const route = kind.routes.find(({ method }) => method === params.get("method")) ?? kind.routes[0];
  const [subjects, options] = split(route.fields, SUBJECTS);
  const needed = inPath(route).concat("items" in subjects ? "items" : []);
  const values = { ...split(suggested, needed)[0], ...valuesIn(params, route.fields) };
  const list = panel(capitalised(kind.name), (answer) => listing(answer, { kind: kind.name }));

  function show() {
    const missing = inPath(route).find((name) => !values[name]);
    if (missing) list.say(`Enter the ${missing}`, kind.description);
    else list.load(request(route, values));
  }

  /** @type {(changes: Values) => void} */
  const turnTo = (changes) => go("lists", { ...values, ...changes });
  const routeChoice = choice(
    "Route",
    kind.routes.map(({ method, name }) => [method, name]),
    route.method,
    (method) => turnTo({ kind: kind.name, method }),
  );
  const asking = card(
    "Ask for",
    el("div.controls", {}, routeChoice),
    form(subjects, values),
    el("h3", {}, "Options"),
    form(options, values),
  );
  onPause(asking, () => {
    remember(Object.fromEntries(Object.keys(route.fields).map((name) => [name, values[name]])));
    show();
  });
  show();
  const kindChoice = choice(
    "Kind",
    [...table.keys()].map((name) => [name, capitalised(name)]),
    kind.name,
    (name) => turnTo({ kind: name }),
  );
  return [
    intro("Lists", "Every kind of list, with every option. Nothing is stored."),
    el("div.controls", {}, kindChoice),
    el("div.pair.editor", {}, asking, list.node),
  ];
}

/** @type {(route: Route) => string[]} */
const inPath = ({ path }) => Array.from(path.matchAll(/{(\w+)}/g), ([, name]) => name);

/** @type {(route: Route, values: Values) => Call} */
function request(route, values) {
  const [named, rest] = split(values, inPath(route));
  const parts = route.path.split("/").slice(1);
  return {
    method: route.method,
    parts: parts.map((part) => (part.startsWith("{") ? named[part.slice(1, -1)] : part)),
    [route.method === "GET" ? "query" : "body"]: rest,
  };
}

/**
 * The values that the address gives to these fields.
 * @type {(params: URLSearchParams, schemas: Record<string, Schema>) => Values}
 */
function valuesIn(params, schemas) {
  const given = Object.entries(schemas).filter(([name]) => params.has(name));
  return Object.fromEntries(
    given.map(([name, { type }]) => {
      const [all, one] = [params.getAll(name), params.get(name)];
      return [name, { array: all, string: one, boolean: one !== "false" }[type] ?? Number(one)];
    }),
  );
}
