// The console's entry: draws the view that the address names.

/** @import { Child } from "./drawing/types.js" */
/** @import { ModelCard } from "./types.js" */

import { get, key, send } from "./api.js";
import { empty, fill, find } from "./drawing/dom.js";
import { forgetItems } from "./rows.js";
import { live } from "./region.js";
import { currentRoute, link, markTab, reload } from "./route.js";
import { cartView, tryView } from "./views/bench.js";
import { FIRST_DAY } from "./views/first-day.js";
import { itemView } from "./views/item.js";
import { listsView } from "./views/lists.js";
import { modelView } from "./views/model.js";
import { placementsView } from "./views/placements.js";
import { hasResults, resultsView } from "./views/results.js";
import { trafficView } from "./views/traffic.js";
import { trainingView } from "./views/training.js";
import { userView } from "./views/user.js";

const VIEWS = new Map([
  ["results", resultsView],
  ["placements", placementsView],
  ["lists", listsView],
  ["try", tryView],
  ["user", userView],
  ["item", itemView],
  ["cart", cartView],
  ["model", modelView],
  ["training", trainingView],
  ["traffic", trafficView],
]);
const noView = () => empty("No such view", "Choose one from the bar above.");
const READY_EVERY = 10; // Seconds between looks at whether events are taken.

const main = find("main");

/** The view that was left goes at once, so that it cannot be taken for the new one. */
function show() {
  const choice = main.querySelector("[type=radio]:focus")?.getAttribute("name");
  markTab();
  forgetItems();
  warn();
  const { node } = live(() => send(get(["model"])), draw);
  node.addEventListener("shown", () => node.isConnected && arrive(choice));
  fill(main, node);
  scrollTo(0, 0);
}

/**
 * Results, once there are any. Before a first model, what to send next.
 * @type {(model: ModelCard) => Promise<string>}
 */
const firstView = async ({ version }) =>
  (await hasResults()) ? "results" : version === FIRST_DAY ? "training" : "try";

/** @type {(model: ModelCard) => Promise<Child>} */
async function draw(model) {
  const first = !currentRoute().view && (await firstView(model));
  if (first && !currentRoute().view) history.replaceState(null, "", link(first));
  markTab();
  const { view, params } = currentRoute();
  find("#synthetic").hidden = !model.synthetic;
  return (VIEWS.get(view) ?? noView)({ params, model });
}

/**
 * The focus goes back to the choice that led here, if one did.
 * @type {(choice?: string | null) => void}
 */
function arrive(choice) {
  find("#forget").hidden = !key.get();
  document.title = `${find("nav [aria-current]")?.textContent ?? "Console"} · nextpick`;
  const wanted = choice ? `[name="${choice}"]:checked` : "[autofocus]";
  const field = /** @type {HTMLElement | null} */ (main.querySelector(wanted));
  if (field || !main.contains(document.activeElement)) {
    (field ?? main).focus({ preventScroll: true });
  }
}

/** The banner above every view, and the mark on Training's tab. An outage is the view's to tell. */
async function warn() {
  const ready = await send(get(["ready"])).catch(() => null);
  find("#training").title = ready?.training?.problem ?? "";
  const [banner, why] = [find("#unwritable"), find("#unwritable span")];
  banner.hidden = ready?.writable !== false;
  // A screen reader reads an alert again whenever its text is set.
  if (!banner.hidden && why.textContent !== ready.problem) fill(why, ready.problem);
}

/**
 * A double click is one action: its second half would land on whatever the first put there.
 * @type {(event: MouseEvent) => void}
 */
function ignoreSecondClick(event) {
  const control = /** @type {Element} */ (event.target).closest("a, button");
  if (event.detail < 2 || !control || control.closest(".pager")) return;
  event.preventDefault();
  event.stopPropagation();
}

find("#forget").addEventListener("click", () => {
  key.forget();
  reload();
});
addEventListener("click", ignoreSecondClick, { capture: true });
addEventListener("hashchange", show);
setInterval(warn, 1000 * READY_EVERY);
show();
