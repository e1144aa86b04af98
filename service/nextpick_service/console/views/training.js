// The retraining loop: what it is doing, how its rounds ended, and the versions to go back to.

/** @import { Child } from "../drawing/types.js" */
/** @import { Call, Round, TrainingStatus, Version, View } from "../types.js" */

import { asAdmin, get, post, send } from "../api.js";
import { button, command, intro, withCode } from "../controls.js";
import { card, count, duration, el, empty, moment, note, table } from "../drawing/dom.js";
import { region, writer } from "../region.js";
import { firstDay } from "./first-day.js";

const EVERY = 2; // Seconds between readings.
const START = asAdmin(post(["training"], {}));
const STAGES = { archive: "Archive events", train: "Train and compare", prune: "Prune versions" };
/** @type {Record<string, string>} */
const WORDS = {
  off: "No training loop is running",
  waiting: "Waiting",
  requested: "About to start",
  running: "Training",
  published: "Published",
  refused: "Not published",
  failed: "Failed",
  killed: "Killed",
  first: "the first model",
  schedule: "on schedule",
  "full-log": "the log was filling",
  settings: "settings changed",
  retry: "another try",
  request: "asked for",
  archive: "Archiving failed",
  items: "The item file was not applied",
};

/** @type {(name: string) => string} */
const worded = (name) => WORDS[name] ?? name;

/** @type {View} */
export function trainingView() {
  const { node, load } = region(render, EVERY);
  const read = () => Promise.all([send(get(["training"])), send(get(["models"]))]);
  const [starter, roller] = [writer(() => load(read)), writer(() => load(read))];

  /** @type {(answers: [TrainingStatus, {versions: Version[]}]) => Child} */
  function render([status, { versions }]) {
    const start = status.state === "waiting" && button("Train now", () => starter.write(START));
    return [
      status.first_day && firstDay(status.first_day),
      el("section.card", { "aria-label": "Loop" }, loop(status, start), starter.trouble),
      card("Versions", roller.trouble, published(versions, roller.write)),
      status.rounds.length > 0 && card("Latest rounds", status.rounds.map(round)),
      command(START),
    ];
  }

  load(read);
  return [
    intro("Training", "How the model is kept fresh, and the way back to an earlier one."),
    node,
  ];
}

/** @type {(status: TrainingStatus, start: Child) => Child} */
function loop({ state, why_off, every_seconds, next, running, rounds: [last], problems }, start) {
  /** @type {(title: string, why: string) => Child} */
  const warning = (title, why) =>
    el("p.warning.said", {}, el("strong", {}, title), " ", withCode(why));
  const schedule = [
    every_seconds &&
      `It trains every ${duration(every_seconds).replace(/^1 /, "")}, if anything is new. `,
    next && `The next round is due at ${moment(next)}.`,
  ];
  return [
    el("div.heading", {}, el("h2", { role: "status" }, worded(state)), start),
    running ? progress(running) : note(why_off ? withCode(why_off) : schedule),
    last?.reason &&
      warning(
        `The last round: ${worded(last.outcome).toLowerCase()}. The model stays.`,
        last.reason,
      ),
    Object.entries(problems).map(([chore, why]) => warning(`${worded(chore)}.`, why)),
  ];
}

/** @type {(running: NonNullable<TrainingStatus["running"]>) => Child} */
function progress({ cause, started, stage, progress }) {
  const steps = Object.entries(STAGES).map(([name, words]) =>
    el("li", { "aria-current": name === stage && "step" }, words),
  );
  return [
    note(`Started at ${moment(started)}: ${worded(cause)}. Lists are served meanwhile.`),
    el("ol.steps", {}, steps),
    progress && el("div.command", {}, el("code", {}, progress)),
  ];
}

/** @type {(round: Round) => Child} */
function round({ started, ended, cause, outcome, reason, version }) {
  const took = duration((Date.parse(ended) - Date.parse(started)) / 1000);
  const badge = el(
    outcome === "published" ? "span.badge.plain" : "span.badge.bad",
    {},
    worded(outcome),
  );
  return el(
    "div.entry",
    {},
    el("p", {}, badge, ` ${moment(started)} · ${worded(cause)} · ${took}`),
    el("p.note.said", {}, reason ?? el("code", {}, version)),
  );
}

/** @type {(versions: Version[], write: (request: Call) => void) => Child} */
function published(versions, write) {
  if (!versions.length) return empty("None yet", "Each published model is listed here.");
  const now = versions.findIndex(({ current }) => current);
  const rows = versions.map((entry, place) => {
    const { version, current, served, problem, created, events, users, items, seconds } = entry;
    const serve = () => write(asAdmin(post(["models", "rollback"], { version })));
    const action = served
      ? el("span.badge", {}, "Served")
      : current
        ? el("span.badge.bad", {}, "Not loaded")
        : !problem && button(place > now ? "Roll back" : "Serve", serve);
    const how = seconds !== null && `${duration(seconds)}${entry.warm_rounds ? ", warm" : ""}`;
    const name = [
      created && moment(created),
      el("p.note", {}, el("code", {}, version), " ", problem),
    ];
    return [
      el("div.heading", {}, el("div", {}, name), action),
      ...quality(entry),
      ...[events, users, items].map((number) => number !== null && count(number)),
      how,
    ];
  });
  const headers = ["Version", "nDCG@10", "Best baseline", "Events", "Users", "Items", "Took"];
  return [
    table("numbers.stacked.versions", headers, rows),
    note("Each version is measured on its own latest events, so set it beside its own baseline."),
  ];
}

/**
 * The model's figure and the best baseline's, on the first task that was measured.
 * @type {(version: Version) => Child[]}
 */
function quality({ model, ndcg }) {
  const { [model ?? ""]: own, ...baselines } = Object.values(ndcg)[0] ?? {};
  const figures = [own, Math.max(...Object.values(baselines))];
  return figures.map((figure) => (Number.isFinite(figure) ? figure.toFixed(3) : "–"));
}
