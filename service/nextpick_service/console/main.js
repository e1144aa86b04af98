// The console's entry: draws the view that the address names.

/** @import { Child } from "./drawing/types.js" */

import { get, key, send } from "./api.js";
import { cartView, tryView } from "./bench.js";
import { empty, fill, find } from "./drawing/dom.js";
import { itemView } from "./item.js";
import { forgetItems } from "./lists.js";
import { modelView } from "./model.js";
import { problem } from "./panel.js";
import { currentRoute, link, markTab, reload } from "./route.js";
import { trafficView } from "./traffic.js";
import { userView } from "./user.js";

const VIEWS = new Map([
  ["try", tryView],
  ["user", userView],
  ["item", itemView],
  ["cart", cartView],
  ["model", modelView],
  ["traffic", trafficView],
]);
const noView = () => empty("No such view", "Choose one from the bar above.");
const READY_EVERY = 10; // Seconds between looks at whether events are taken.

const main = find("main");
let visit = new AbortController();

async function show() {
  visit.abort();
  visit = new AbortController();
  const { signal } = visit;
  if (!currentRoute().view) history.replaceState(null, "", link("try"));
  markTab();
  forgetItems();
  warnIfUnwritable();
  const nodes = await draw(signal).catch((error) => problem(error, reload));
  if (signal.aborted) return;
  fill(main, nodes);
  find("#forget").hidden = !key.get();
  document.title = `${main.querySelector("h1")?.textContent ?? "Console"} · nextpick`;
  const field = /** @type {HTMLElement | null} */ (main.querySelector("[autofocus]"));
  (field ?? main).focus({ preventScroll: true });
  scrollTo(0, 0);
}

/** @type {(signal: AbortSignal) => Promise<Child>} */
async function draw(signal) {
  const { view, params } = currentRoute();
  const model = await send(get(["model"]));
  find("#synthetic").hidden = !model.synthetic;
  return (VIEWS.get(view) ?? noView)({ params, model, signal });
}

/** The banner above every view. If the service does not answer, the view itself says so. */
async function warnIfUnwritable() {
  const ready = await send(get(["ready"])).catch(() => null);
  const [banner, why] = [find("#unwritable"), find("#unwritable span")];
  banner.hidden = ready?.writable !== false;
  // A screen reader reads an alert again whenever its text is set.
  if (!banner.hidden && why.textContent !== ready.problem) fill(why, ready.problem);
}

find("#forget").addEventListener("click", () => {
  key.forget();
  reload();
});
addEventListener("hashchange", show);
setInterval(warnIfUnwritable, 1000 * READY_EVERY);
show();
