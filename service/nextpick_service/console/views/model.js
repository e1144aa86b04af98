// The served model: its age, its quality, its training curve and how its log was read.

/** @import { Child, LineChart, Series } from "../drawing/types.js" */
/** @import { Epoch, ModelCard, View } from "../types.js" */

import { get, send } from "../api.js";
import { command, intro } from "../controls.js";
import { lines } from "../drawing/charts.js";
import { card, duration, el, empty, note, rounded } from "../drawing/dom.js";
import { quality } from "../drawing/quality.js";
import { howItWasRead, logFigures } from "../drawing/reading.js";
import { live } from "../region.js";
import { currentRoute, link, remember } from "../route.js";
import { FIRST_DAY } from "./first-day.js";

const EVERY = 2; // Seconds between looks for a new version.
const UNMEASURED = "This log held too little to measure it. Train on a longer one.";
const STRONGER = "Training tries only the cheap baselines; nextpick evaluate adds stronger ones.";
const REFUSED =
  "The current version could not be loaded, so this one stays. The service's log says why.";

/** @type {View} */
export const modelView = () => live(read, render, EVERY).node;

async function read() {
  const [model, { refused }] = await Promise.all([send(get(["model"])), send(get(["ready"]))]);
  return { model, refused, old: age(model.created) };
}

/** @type {(answer: {model: ModelCard, refused: boolean, old: string}) => Child} */
function render({ model, refused, old }) {
  const { version, created, reading, evaluation, curve, seconds, synthetic } = model;
  if (version === FIRST_DAY) {
    const onward = el("a", { href: link("training") }, "See what to send next");
    const advice = "Lists come from titles, categories and the crowd until then. ";
    return [intro("Model"), el("div.card", {}, empty("None is trained yet", advice, onward))];
  }
  const trained = el("time", { datetime: created, title: created }, old);
  const chosen = Object.fromEntries(currentRoute().params);
  const origin =
    synthetic && " on the synthetic sample shop, so its figures say nothing of a real one";
  const wasRead = "files" in reading;
  return [
    intro(
      `Model: ${model.model}`,
      "Version ",
      el("code", {}, version),
      ", trained ",
      trained,
      origin,
      ".",
    ),
    refused && el("p.warning", { role: "alert" }, REFUSED),
    wasRead && logFigures(reading),
    evaluation
      ? quality(evaluation, { caveat: STRONGER, chosen, onChoose: remember })
      : card("Quality", empty("Not measured", UNMEASURED)),
    curve.length > 0 && training(curve, seconds),
    wasRead && howItWasRead(reading),
    command(get(["model"])),
  ];
}

/** @type {(time: string) => string} */
function age(time) {
  const seconds = (Date.now() - Date.parse(time)) / 1000;
  return seconds < 60 ? "just now" : `${duration(seconds)} ago`;
}

/**
 * A stage called "NPE, whole log" carries on from "NPE", so the two share a chart.
 * @type {(curve: Epoch[], seconds: Record<string, number>) => Child}
 */
function training(curve, seconds) {
  const networks = Map.groupBy(curve, ({ stage }) => stage.split(", ")[0]);
  const times = Object.entries(seconds).map(([stage, taken]) => `${stage} ${rounded(taken)} s`);
  const charts = [...networks].map(([name, points]) =>
    el("div.multiples", {}, curves(name, points)),
  );
  return card("Training", note(`Time taken: ${times.join(", ")}.`), charts);
}

/** @type {(network: string, points: Epoch[]) => Child} */
function curves(network, points) {
  const epochs = points.map((point, n) => ({ ...point, x: n + 1 }));
  /** @type {(last: number) => LineChart["across"]} */
  const span = (last) => [
    [1, "epoch 1"],
    [last, last],
  ];
  /** @type {Series[]} */
  const stages = [...Map.groupBy(epochs, ({ stage }) => stage)].map(([stage, run]) => ({
    name: stage.split(", ")[1] ?? "fit",
    points: run.map(({ x, loss }) => [x, loss]),
  }));
  const loss = lines({ title: `${network}: loss`, series: stages, across: span(epochs.length) });
  const scored = epochs.flatMap(({ x, validation }) =>
    validation === null ? [] : { x, validation },
  );
  if (!scored.length) return loss;
  const best = scored.reduce((a, b) => (b.validation > a.validation ? b : a));
  const validation = lines({
    title: `${network}: validation score, best at epoch ${best.x}`,
    series: [{ points: scored.map(({ x, validation }) => [x, validation]) }],
    across: span(scored[scored.length - 1].x),
    mark: [best.x, best.validation],
  });
  return [loss, validation];
}
