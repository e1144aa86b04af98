// What went wrong with a request, and the way out: another try, or a key.

/** @import { Refusal } from "./api.js" */

import { asRefusal, get, key, send } from "./api.js";
import { ask, button } from "./controls.js";
import { el, empty, fill } from "./drawing/dom.js";

/** @type {Record<number, string>} */
const TROUBLES = {
  0: "The service does not answer",
  404: "Not found",
  409: "That cannot be done now",
  422: "That cannot be asked",
};

/** @type {(refusal: Refusal, retry: () => void) => HTMLElement} */
export function problem({ status, message, isOutage }, retry) {
  if (status === 401 || (status === 403 && key.get())) return keyForm(status === 403, retry);
  const node = empty(TROUBLES[status] ?? "That did not work", message);
  if (isOutage) node.append(button("Try again", retry));
  return el("div.problem", { role: "alert" }, node);
}

/**
 * A key replaces the one in use only once the service has taken it.
 * @type {(admin: boolean, retry: () => void) => HTMLElement}
 */
function keyForm(admin, retry) {
  const [heading, variables] = admin
    ? ["This needs the admin key", "NEXTPICK_ADMIN_KEY"]
    : ["This service needs a key", "NEXTPICK_API_KEY or NEXTPICK_ADMIN_KEY"];
  const verdict = el("p.wrong", {});

  /** @type {(typed: string) => Promise<unknown>} */
  async function unlock(typed) {
    const offered = typed.trim();
    if (admin && offered === key.get()) return fill(verdict, "That is the API key.");
    const refusal = await send(get(["model"]), offered).then(() => null, asRefusal);
    if (refusal) {
      return fill(verdict, refusal.status === 401 ? "That key was not accepted." : refusal.message);
    }
    key.set(offered);
    dispatchEvent(new Event("unlocked"));
    retry();
  }

  const node = empty(heading, `Enter the value of ${variables}. It is kept for this tab only.`);
  const field = { type: "password", "aria-label": "Key", autofocus: !admin };
  node.append(ask(field, "Unlock", unlock), verdict);
  return el("div", { role: "alert" }, node);
}
