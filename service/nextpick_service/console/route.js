// A view's whole state is in the address, as #/view?name=value, so that it can be linked to.

/** @typedef {Record<string, string> | string[][]} Params */

export function currentRoute() {
  const [, view = "", query] = location.hash.match(/^#\/(\w+)\??(.*)/) ?? [];
  return { view, params: new URLSearchParams(query) };
}

/** @type {(view: string, params?: Params) => string} */
export function link(view, params) {
  const query = String(new URLSearchParams(params));
  return `#/${view}${query && "?"}${query}`;
}

/**
 * Record a change within the view, without drawing it afresh.
 * @type {(params: Params) => void}
 */
export function remember(params) {
  history.replaceState(null, "", link(currentRoute().view, params));
  markTab();
}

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
 * @type {(view: string, params: Params) => void}
 */
export function go(view, params) {
  if (location.hash === link(view, params)) reload();
  else location.hash = link(view, params);
}

/** Draw the current view afresh. */
export const reload = () => dispatchEvent(new HashChangeEvent("hashchange"));
