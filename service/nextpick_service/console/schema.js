// What the service says of itself in OpenAPI: its kinds of list, and the fields that routes take.

/** @import { Kind, Route, Schema } from "./types.js" */

import { get, send } from "./api.js";

/** @type {Promise<Route[]> | undefined} */
let known;

/** @type {() => Promise<Route[]>} */
export function routes() {
  return (known ??= send(get(["openapi.json"])).then(routesIn, (error) => {
    known = undefined;
    throw error;
  }));
}

/**
 * The service's table of kinds, by name.
 * @type {() => Promise<Map<string, Kind>>}
 */
export async function kinds() {
  const listing = (await routes()).filter(({ kind }) => kind);
  const groups = [...Map.groupBy(listing, ({ kind }) => String(kind))];
  return new Map(groups.map(([name, routes]) => [name, { ...routes[0], name, routes }]));
}

/**
 * The fields of one route, such as `PUT /placements/{name}`.
 * @type {(name: string) => Promise<Record<string, Schema>>}
 */
export const fieldsOf = async (name) =>
  (await routes()).find((route) => route.name === name)?.fields ?? {};

/** @type {(openapi: any) => Route[]} */
function routesIn({ paths, components }) {
  /**
   * With references followed, and "this or null" as a flag.
   * @type {(schema: any) => Schema}
   */
  function plain({ $ref, anyOf, ...own }) {
    if ($ref) return { ...plain(components.schemas[$ref.split("/").at(-1)]), ...own };
    if (anyOf) return { ...plain(anyOf[0]), ...own, nullable: anyOf.at(-1).type === "null" };
    const properties = own.properties && mapValues(own.properties, plain);
    return { ...own, properties, items: own.items && plain(own.items) };
  }

  return Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([verb, { parameters = [], requestBody, ...about }]) => {
      const body = plain(requestBody?.content["application/json"].schema ?? {});
      /** @type {(parameter: any) => [string, Schema]} */
      const field = ({ name, schema }) => [name, plain(schema)];
      const method = /** @type {Route["method"]} */ (verb.toUpperCase());
      return {
        name: `${method} ${path}`,
        method,
        path,
        description: about.description,
        kind: about["x-kind"],
        subject: about["x-subject"],
        fields: { ...Object.fromEntries(parameters.map(field)), ...body.properties },
      };
    }),
  );
}

/** @type {<A, B>(record: Record<string, A>, change: (value: A) => B) => Record<string, B>} */
const mapValues = (record, change) =>
  Object.fromEntries(Object.entries(record).map(([name, value]) => [name, change(value)]));

/**
 * The entries whose names are among `names`, and the others.
 * @type {<T>(record: Record<string, T>, names: string[]) => Record<string, T>[]}
 */
export const split = (record, names) =>
  [true, false].map((among) =>
    Object.fromEntries(Object.entries(record).filter(([name]) => names.includes(name) === among)),
  );
