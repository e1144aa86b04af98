// What the placements earned, and what the experiments show.

/** @import { Child, Series } from "../drawing/types.js" */
/** @import { Call, Earned, Experiment, PlacementReport, Results, View } from "../types.js" */

import { asAdmin, get, send } from "../api.js";
import { command, intro } from "../controls.js";
import { bar, HUES, lines } from "../drawing/charts.js";
import {
  amount,
  capitalised,
  card,
  choice,
  count,
  counted,
  day,
  el,
  empty,
  figures,
  note,
  rounded,
  table,
} from "../drawing/dom.js";
import { region } from "../region.js";
import { link, remember } from "../route.js";
import { experiments } from "./experiments.js";

const EVERY = 5; // Seconds between readings.
const PERIODS = [7, 30, 90, 365];
const USUAL_PERIOD = 90;
const FEWEST_DAYS = 7; // On a chart's axis.
const TOP_ITEMS = 8;
const DAY = 86_400_000;
/** @type {(keyof Earned)[]} */
const MEASURES = ["revenue", "orders", "clicks", "lists"];
const SIMULATED = "Simulated shoppers made these figures. Nobody bought a thing.";

/** @type {(days: number) => Call} */
const resultsOf = (days) => asAdmin(get(["results"], { days }));

/** Whether any placement has been shown. Without the admin key, that cannot be known. */
export const hasResults = () =>
  send(resultsOf(USUAL_PERIOD)).then(
    (/** @type {Results} */ { placements }) => placements.some(({ days }) => days.length),
    () => false,
  );

/** @type {View} */
export function resultsView({ params }) {
  let period = PERIODS.find((days) => `${days}` === params.get("days")) ?? USUAL_PERIOD;
  let measure = MEASURES.find((name) => name === params.get("measure")) ?? "revenue";
  const { node, load } = region(render, EVERY);
  const read = async () => {
    const [results, { experiments }] = await Promise.all([
      send(resultsOf(period)),
      send(get(["experiments"])),
    ]);
    return { results, reports: experiments };
  };
  const drawExperiments = experiments(() => load(read));

  /** @type {(answer: {results: Results, reports: Experiment[]}) => Child} */
  function render({ results, reports }) {
    const shown = results.placements.filter(({ days }) => days.length);
    return [
      results.simulated && el("p.caution", {}, SIMULATED),
      shown.length ? [totals(shown), overTime(shown, measure, results.note)] : nothingYet(results),
      drawExperiments(reports),
      shown.length > 0 && el("div.pair", {}, byPlacement(shown), bestItems(shown)),
      command(resultsOf(period)),
    ];
  }

  /** @type {(days: number, name: keyof Earned) => void} */
  function choose(days, name) {
    remember({ days: (period = days), measure: (measure = name) });
    load(read);
  }

  const controls = el(
    "div.controls",
    {},
    choice(
      "Measure",
      MEASURES.map((name) => [name, capitalised(name)]),
      measure,
      (name) => choose(period, name),
    ),
    choice(
      "Period",
      PERIODS.map((days) => [days, `${days} days`]),
      period,
      (days) => choose(days, measure),
    ),
  );
  load(read);
  return [el("div.top", {}, intro("Results", "What your lists have earned."), controls), node];
}

/** @type {<K extends string>(rows: Record<K, number>[], name: K) => number} */
const total = (rows, name) => rows.reduce((sum, row) => sum + row[name], 0);

/** @type {(results: Results) => Child} */
function nothingYet({ placements }) {
  const advice = placements.length
    ? "Show a placement's list in your shop, and send its list_id with each click."
    : "A placement is a spot in your shop whose clicks and orders are counted.";
  const onward = el("a", { href: link("placements") }, "Go to placements");
  return el("div.card", {}, empty("No results in this period", advice, " ", onward));
}

/** @type {(reports: PlacementReport[]) => Child} */
function totals(reports) {
  const [revenue, orders, clicks, lists] = MEASURES.map((name) => total(reports, name));
  const unpriced = total(reports, "unpriced");
  return [
    figures([
      ["Attributed revenue", amount(revenue), "after refunds"],
      ["Orders", count(orders), "counted once for each placement"],
      [
        "Clicks",
        count(clicks),
        lists > 0 && `${rounded((100 * clicks) / lists)} for every 100 lists`,
      ],
      ["Lists", count(lists), `in ${counted(reports.length, "placement")}`],
    ]),
    unpriced > 0 &&
      el(
        "p.warning",
        {},
        `No price was known for ${counted(unpriced, "order line")}, so revenue is too low. `,
        "Send a price with each purchase, or give the items one.",
      ),
  ];
}

/**
 * Every report's days end today. Placements beyond the chart's colours share a line.
 * @type {(reports: PlacementReport[], measure: keyof Earned, caveat: string) => Child}
 */
function overTime(reports, measure, caveat) {
  const ranked = reports.toSorted((a, b) => b.revenue - a.revenue);
  const groups = Map.groupBy(ranked, (_, n) => Math.min(n, HUES - 1));
  const length = Math.max(FEWEST_DAYS, ...reports.map(({ days }) => days.length));
  /** @type {Series[]} */
  const series = [...groups.values()].map((group) => ({
    name: group.length > 1 ? `${group.length} others` : group[0].placement,
    points: Array.from({ length }, (_, n) => {
      const days = group.flatMap(({ days }) => days.at(n - length) ?? []);
      return [n, total(days, measure)];
    }),
  }));
  const today = Date.parse(reports[0].days.at(-1)?.day ?? "");
  const chart = lines({
    title: `${capitalised(measure)} a day`,
    series,
    across: [
      [0, day(new Date(today - (length - 1) * DAY).toISOString())],
      [length - 1, "today, so far"],
    ],
    fromZero: true,
  });
  return el("section.card.tall", {}, chart, note("Days are in UTC. ", caveat));
}

/** @type {(reports: PlacementReport[]) => Child} */
function byPlacement(reports) {
  const rows = reports
    .toSorted((a, b) => b.revenue - a.revenue)
    .map(({ placement, lists, clicks, orders, revenue }) => [
      el("a", { href: link("placements", { name: placement }) }, placement),
      ...[lists, clicks, orders].map(count),
      amount(revenue),
    ]);
  const headers = ["Placement", "Lists", "Clicks", "Orders", "Revenue"];
  return card("By placement", table("numbers.stacked", headers, rows));
}

/** @type {(reports: PlacementReport[]) => Child} */
function bestItems(reports) {
  const earners = reports
    .flatMap(({ placement, items }) => items.map((earner) => ({ ...earner, placement })))
    .filter(({ revenue }) => revenue > 0)
    .sort((a, b) => b.revenue - a.revenue);
  const rows = earners
    .slice(0, TOP_ITEMS)
    .map(({ item, title, placement, revenue }) => [
      [
        el("a", { href: link("item", { id: item }) }, title || item),
        " ",
        el("span.note", {}, placement),
      ],
      bar({ mean: revenue }, earners[0].revenue, amount, false),
    ]);
  const none = empty("None yet", "No purchase has followed a click.");
  return card(
    "Items that earned most",
    rows.length ? table("bars.wordy", ["Item and placement", "Revenue"], rows) : none,
  );
}
