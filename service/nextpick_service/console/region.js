// A part of the page that shows what the service says, and never passes old news off as fresh.

/** @import { Child } from "./drawing/types.js" */
/** @import { Call } from "./types.js" */

import { asRefusal, send } from "./api.js";
import { button, command, refill } from "./controls.js";
import { clock, el, empty, fill } from "./drawing/dom.js";
import { problem } from "./problem.js";

const RETRY = 2; // Seconds between tries while the service is out.
const OVERDUE = 2; // Seconds that a poll may take before what is shown counts as stale.

/**
 * A node, and the function that loads it. Of overlapping loads, only the latest is shown.
 * An outage is waited out. Timers end once the node has left the page.
 * @template T
 * @param {(answer: T) => Child | Promise<Child>} render
 * @param {number} [every] Seconds between readings, if it is to keep up with the service.
 */
export function region(render, every) {
  const [notice, contents] = [el("div.notice", {}), el("div.contents", {})];
  const node = el("div.region", {}, notice, fill(contents, el("p.note.loading", {}, "Loading…")));
  /** @type {() => Promise<T>} */
  let read;
  let visit = new AbortController();
  let shown = ""; // The answer or error on show, so that the same one is not drawn again.
  /** @type {Date | null} */
  let answered = null;

  async function refresh() {
    visit.abort();
    const { signal } = (visit = new AbortController());
    /** @type {(task: () => void, seconds: number) => number} */
    const later = (task, seconds) =>
      setTimeout(() => !signal.aborted && node.isConnected && task(), 1000 * seconds);
    const overdue = later(markStale, OVERDUE);
    try {
      const answer = await read().finally(() => clearTimeout(overdue));
      if (every) later(refresh, every);
      await show(JSON.stringify(answer), () => render(answer), signal);
      if (!signal.aborted) answered = new Date();
    } catch (error) {
      if (signal.aborted) return;
      const refusal = asRefusal(error);
      addEventListener("unlocked", () => later(refresh, 0), { signal });
      if (refusal.isOutage) later(refresh, RETRY);
      if (refusal.isOutage && answered) return markStale();
      answered = null;
      await show(refusal.message, () => problem(refusal, refresh), signal);
    }
  }

  /**
   * @param {string} state
   * @param {() => Child | Promise<Child>} draw
   * @param {AbortSignal} signal
   */
  async function show(state, draw, signal) {
    const nodes = state !== shown && [await draw()];
    if (signal.aborted) return;
    refill(notice);
    node.ariaBusy = "false";
    if (!nodes) return;
    shown = state;
    refill(contents, nodes);
    node.dispatchEvent(new Event("shown"));
  }

  function markStale() {
    if (!answered || notice.hasChildNodes()) return;
    const words = `Stale: the service has not answered since ${clock(answered)}. Still trying.`;
    fill(notice, el("p.warning.heading", { role: "alert" }, words, button("Try again", refresh)));
  }

  /** @type {(source: () => Promise<T>) => Promise<void>} */
  function load(source) {
    [read, shown, answered] = [source, "", null];
    node.ariaBusy = "true";
    return refresh();
  }
  return { node, load };
}

/**
 * A region that starts to load at once.
 * @template T
 * @param {() => Promise<T>} read
 * @param {(answer: T) => Child | Promise<Child>} render
 * @param {number} [every]
 */
export function live(read, render, every) {
  const made = region(render, every);
  made.load(read);
  return made;
}

/**
 * A card that shows the answer to one request, above the matching curl command.
 * @param {string} title
 * @param {(answer: any) => Child | Promise<Child>} render
 * @param {...Child} controls
 */
export function panel(title, render, ...controls) {
  const body = region((answer) => (answer instanceof Node ? answer : render(answer)));
  const footer = el("div", {});
  const heading = el("div.heading", {}, el("h2", {}, title), controls);
  const node = el("section.card.panel", { "aria-label": title }, heading, body.node, footer);

  /** @type {(request: Call) => Promise<void>} */
  function load(request) {
    fill(footer, command(request));
    return body.load(() => send(request));
  }

  /** @type {(title: string, advice: string) => Promise<void>} */
  function say(title, advice) {
    fill(footer);
    return body.load(async () => empty(title, advice));
  }
  return { node, load, say, body: body.node };
}

/**
 * Writes, one at a time, and a place for their errors. Each is followed by a fresh read,
 * because one whose answer was lost may still have been done.
 * @param {(done: Call | null) => unknown} readAgain It is given the request, if that succeeded.
 */
export function writer(readAgain) {
  const trouble = el("div.trouble", {});
  let busy = false;

  /** @type {(request: Call) => Promise<void>} */
  async function write(request) {
    if (busy) return;
    busy = true;
    const refusal = await send(request).then(() => null, asRefusal);
    const lost = "No answer came, so that may or may not have been done.";
    refill(
      trouble,
      refusal?.status === 0
        ? el("p.warning", { role: "alert" }, lost)
        : refusal && problem(refusal, () => write(request)),
    );
    await readAgain(refusal ? null : request);
    busy = false;
  }
  return { trouble, write };
}
