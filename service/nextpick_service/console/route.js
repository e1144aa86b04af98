// A view's whole state is in the address, as #/view?name=value, so that it can be linked to.

/** @typedef {Record<string, string | number | boolean | null | undefined | string[]>} Params */

export function currentRoute() {
  const [, view = "", query] = location.hash.match(/^#\/(\w+)\??(.*)/) ?? [];
  return { view, params: new URLSearchParams(query) };
}

/**
 * Set values in a query. A list repeats its name, and null, false and "" remove it.
 * @type {(query: URLSearchParams, params: Params) => URLSearchParams}
 */
export function assign(query, params) {
  for (const [name, values] of Object.entries(params)) {
    query.delete(name);
    for (const value of [values].flat()) {
      if (value || value === 0) query.append(name, String(value));
    }
  }
  return query;
}

/** @type {(view: string, params?: Params, base?: URLSearchParams) => string} */
export function link(view, params = {}, base = new URLSearchParams()) {
  const query = String(assign(base, params));
  return `#/${view}${query && "?"}${query}`;
}

/**
 * Record a change within the view, without drawing it afresh. Other values stay.
 * @type {(changes: Params) => void}
 */
export function remember(changes) {
  const { view, params } = currentRoute();
  history.replaceState(null, "", link(view, changes, params));
  markTab();
}

/**
 * The place in a list that the address names.
 * @type {(params: URLSearchParams) => number}
 */
export const offsetIn = (params) => Math.max(0, parseInt(params.get("offset") ?? "") || 0);

/** A tab leads back to its view as it was left. */
export function markTab() {
  /** @type {NodeListOf<HTMLAnchorElement>} */
  const tabs = document.querySelectorAll("nav a");
  for (const tab of tabs) {
    const current = tab.hash.split("?")[0] === link(currentRoute().view);
    tab.ariaCurrent = current ? "page" : null;
    if (current) tab.hash = location.hash;
  }
}

/**
 * Go to a view. Going to the same place draws it afresh.
 * @type {(view: string, params?: Params) => void}
 */
export function go(view, params) {
  if (location.hash === link(view, params)) reload();
  else location.hash = link(view, params);
}

/** Draw the current view afresh. */
export const reload = () => dispatchEvent(new HashChangeEvent("hashchange"));
