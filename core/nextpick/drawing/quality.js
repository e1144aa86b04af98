// An evaluation as charts: our models beside the baselines, overall, by activity group and by age.

/** @import { Child, Estimate, Evaluation, Metric, Replayed, Result, Task } from "./types.js" */

import { bar, lines, scaleTop } from "./charts.js";
import { card, choice, count, counted, el, fill, note, percent, table } from "./dom.js";

/** @typedef {{task: Task, metric: Metric, length: string}} Shown */

const METRICS = {
  ndcg: ["nDCG", "rewards putting what was picked next near the top; 1 is a perfect list"],
  recall: ["Recall", "is the share of what was picked next that the list held"],
  hit_rate: ["Hit rate", "is the share of lists that held something picked next"],
};

/**
 * @param {Evaluation} evaluation
 * @param {object} [options]
 * @param {string} [options.caveat]
 * @param {Record<string, string>} [options.chosen] The task, metric and length to start with.
 * @param {(choice: Record<string, string>) => void} [options.onChoose]
 */
export function quality({ split, replay, tasks: others, notes }, options = {}) {
  const { caveat, chosen = {}, onChoose } = options;
  const tasks = replay ? [replay, ...others] : others;
  /** @type {Record<string, string>} */
  const state = { task: tasks[0].name, metric: "ndcg", length: replay ? "10" : "20" };
  const charts = el("div", {});

  function draw() {
    const task = tasks.find(({ name }) => name === state.task) ?? tasks[0];
    const shown = { task, metric: /** @type {Metric} */ (state.metric), length: state.length };
    return fill(
      charts,
      comparison(shown),
      task === replay ? ageing(replay) : activityGroups(shown),
    );
  }

  /** @type {(name: string, field: string, from: [string, string][]) => Node} */
  function control(name, field, from) {
    if (from.some(([value]) => value === chosen[field])) state[field] = chosen[field];
    return choice(name, from, state[field], (value) => {
      state[field] = value;
      onChoose?.({ [field]: value });
      draw();
    });
  }

  const lengths = Object.keys(tasks[0].results[0].ndcg);
  const controls = el(
    "div.controls",
    {},
    control(
      "Task",
      "task",
      tasks.map(({ name, title }) => [name, title]),
    ),
    control(
      "Measure",
      "metric",
      Object.entries(METRICS).map(([key, [name]]) => [key, name]),
    ),
    control(
      "List length",
      "length",
      lengths.map((length) => [length, `Top ${length}`]),
    ),
  );
  const events = `${count(split.future_events)} events to predict, from ${count(split.past_events)}`;
  const heldOut = note(`Held out: ${split.description} (${events}). `, caveat);
  return card(
    "Quality beside the baselines",
    heldOut,
    controls,
    draw(),
    notes.map((n) => note(n)),
  );
}

/** @type {(shown: Shown) => Child} */
function comparison({ task, metric, length }) {
  const [name, meaning] = METRICS[metric];
  /** @type {(result: Result) => Estimate} */
  const estimate = (result) => result[metric][length];
  const ranked = [...task.results].sort((a, b) => estimate(b).mean - estimate(a).mean);
  const top = scaleTop(ranked.map(estimate));
  const rows = ranked.map((result) => [
    modelName(result),
    estimateBar(result, estimate(result), top),
    percent(result.coverage),
    percent(result.popularity_bias),
  ]);
  const asked = counted(task.lists, { carts: "cart", replay: "pick" }[task.name] ?? "user");
  return [
    verdict(ranked, estimate),
    table("bars", ["Model", `${name}@${length}, ${asked}`, "Coverage", "Popular"], rows),
    note(
      `${name} ${meaning}. Whiskers are 95% confidence intervals. Coverage is the share of items `,
      "that are in some top 10. Popular is the share of top-10 places that go to the most popular ",
      `tenth of the items; in the held-out events it is ${percent(task.popularity_bias)}.`,
    ),
    ranked.map((result) => result.note && note(`* ${result.model} was ${result.note}.`)),
  ];
}

/** @type {(ranked: Result[], estimate: (result: Result) => Estimate) => Child} */
function verdict(ranked, estimate) {
  const [ours, rival] = [false, true].map((wanted) => ranked.find((r) => r.baseline === wanted));
  if (!ours || !rival || !estimate(rival).mean) return null;
  const [a, b] = [estimate(ours), estimate(rival)];
  const gap = `${percent(Math.abs(a.mean / b.mean - 1))} ${a.mean < b.mean ? "below" : "above"}`;
  const doubt = a.low <= b.high && b.low <= a.high && " Their intervals overlap.";
  const claim = `${ours.model} scores ${gap} the best of these baselines, ${rival.model}.`;
  return el("p.verdict", {}, claim, el("span", {}, doubt));
}

/**
 * Groups are measured at the full list length only, and have no hit rate.
 * @type {(shown: Shown) => Child}
 */
function activityGroups({ task, metric }) {
  const { groups } = task.results[0];
  if (!groups.length) return null;
  const measure = metric === "hit_rate" ? "ndcg" : metric;
  const top = scaleTop(task.results.flatMap((r) => r.groups.map((g) => g[measure])));
  const charts = groups.map(({ name, users }, n) => {
    const rows = task.results.map((result) => [
      modelName(result),
      estimateBar(result, result.groups[n][measure], top),
    ]);
    return table("bars", [`${name} items`, counted(users, "user")], rows);
  });
  return [
    el("h3", {}, `${METRICS[measure][0]}@20 by how many items a user had picked before`),
    el("div.multiples", {}, charts),
  ];
}

/**
 * What a replay is, and how our models and the live baselines fare as the training grows old.
 * @type {(replay: Replayed) => Child}
 */
function ageing({ results, periods, unknown_users, unseen_items }) {
  const method = note(
    "The held-out events are played in order, and a list is asked for just before a pick of an ",
    `item new to its user. ${percent(unknown_users)} of these picks are by users, and `,
    `${percent(unseen_items)} of items, that training never saw. Only our models and the live `,
    "baselines follow the events as they come.",
  );
  if (periods.length < 2) return method;
  const live = results.filter(({ model, baseline }) => !baseline || model.startsWith("live "));
  const chart = lines({
    title: "nDCG@10",
    series: live.map(({ model }) => ({
      name: model,
      points: periods.map(({ ndcg }, n) => [n, ndcg[model].mean]),
    })),
    across: periods.map(({ last_hour }, n) => [n, `${count(last_hour)} h`]),
    fromZero: true,
  });
  return [
    method,
    el("h3", {}, "Quality by hours since training"),
    chart,
    note(
      "Each point is of the picks since the one before. The live baselines need no training, so ",
      "retrain before a model starts to lose ground to them.",
    ),
  ];
}

/** @type {(result: Result) => Child} */
function modelName({ model, baseline, settings, note: cut }) {
  const title = Object.entries(settings)
    .map((pair) => pair.join("="))
    .join(", ");
  return el(baseline ? "span" : "strong", { title }, model, cut && "*");
}

/** @type {(result: Result, estimate: Estimate, top: number) => Child} */
const estimateBar = (result, estimate, top) =>
  bar(estimate, top, (value) => value.toFixed(3), !result.baseline);
