// The console's entry: draws the view that the address names.

/** @import { Child } from "./drawing/types.js" */
/** @import { ModelCard } from "./types.js" */

import { get, key, send } from "./api.js";
import { empty, fill, find } from "./drawing/dom.js";
import { forgetItems } from "./lists.js";
import { live } from "./region.js";
import { currentRoute, link, markTab, reload } from "./route.js";
import { cartView, tryView } from "./views/bench.js";
import { itemView } from "./views/item.js";
import { modelView } from "./views/model.js";
import { trafficView } from "./views/traffic.js";
import { userView } from "./views/user.js";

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

/** The view that was left goes at once, so that it cannot be taken for the new one. */
function show() {
  if (!currentRoute().view) history.replaceState(null, "", link("try"));
  markTab();
  forgetItems();
  warnIfUnwritable();
  const { node } = live(() => send(get(["model"])), draw);
  node.addEventListener("shown", () => node.isConnected && arrive());
  fill(main, node);
  scrollTo(0, 0);
}

/** @type {(model: ModelCard) => Child | Promise<Child>} */
function draw(model) {
  const { view, params } = currentRoute();
  find("#synthetic").hidden = !model.synthetic;
  return (VIEWS.get(view) ?? noView)({ params, model });
}

function arrive() {
  find("#forget").hidden = !key.get();
  document.title = `${find("nav [aria-current]")?.textContent ?? "Console"} · nextpick`;
  const field = /** @type {HTMLElement | null} */ (main.querySelector("[autofocus]"));
  if (field || !main.contains(document.activeElement)) {
    (field ?? main).focus({ preventScroll: true });
  }
}

/** The banner above every view. If the service does not answer, the view itself says so. */
async function warnIfUnwritable() {
  const ready = await send(get(["ready"])).catch(() => null);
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
setInterval(warnIfUnwritable, 1000 * READY_EVERY);
show();
