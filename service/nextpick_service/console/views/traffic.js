// Live traffic, from the differences between readings of /metrics.

/** @import { Child, Format, LineChart, Series } from "../drawing/types.js" */
/** @import { Sample, Tally } from "../metrics.js" */
/** @import { View } from "../types.js" */

import { get, send } from "../api.js";
import { command, intro } from "../controls.js";
import { bar, lines } from "../drawing/charts.js";
import {
  card,
  count,
  counted,
  el,
  empty,
  figures,
  note,
  percent,
  rounded,
  table,
} from "../drawing/dom.js";
import { byRoute, failures, measure, only, parse, since } from "../metrics.js";
import { live } from "../region.js";
import { routes } from "../schema.js";

/** @typedef {{tally: Tally, time: number}} Scrape */

const EVERY = 2; // Seconds between readings.
const WINDOW = 60; // Seconds of readings that are kept.
/** @type {Pick<LineChart, "fromZero" | "across">} */
const AXES = {
  fromZero: true,
  across: [
    [-WINDOW, "a minute ago"],
    [0, "now"],
  ],
};
/** With the lists, these count as traffic. Probes and this page's polling do not. */
const SHOP_PATHS = ["/events", "/users/{user}/merge", "/placements/{name}/items"];
const METRICS = get(["metrics"]);
const STORE_DOWN = "The store is down. Lists miss live events, and writes are refused.";
/** @type {Record<string, string>} */
const CAUSES = {
  401: "The key is missing or wrong",
  403: "The key, or the page that asked, may not do this",
  404: "Something in the path is unknown",
  413: "The body is too large",
  422: "Bad input: the answer names the field",
  429: "Too many requests",
  500: "A fault in the service: see its log",
  503: "Overloaded, or the store could not take it",
};

/** @type {Format} */
const latency = (ms) => `${count(Number(ms.toPrecision(2)))} ms`;
/** @type {(value: number | null, format: Format) => string} */
const shown = (value, format) => (value === null ? "–" : format(value));

/** @type {View} */
export function trafficView() {
  /** @type {Scrape[]} */
  let readings = [];

  async function read() {
    const lists = (await routes()).flatMap(({ kind, path }) => (kind ? path : []));
    const tally = only([...lists, ...SHOP_PATHS], parse(await send(METRICS)));
    return (readings = extend(readings, tally, performance.now() / 1000));
  }

  const about = `Lists and events on all workers, read every ${EVERY} seconds while this is open.`;
  return [intro("Traffic", about), live(read, board, EVERY).node, command(METRICS)];
}

/** @type {(readings: Scrape[]) => Child} */
function board(readings) {
  const { tally } = readings[readings.length - 1];
  const warning = tally.get("store_up") === 0 && el("p.warning", {}, STORE_DOWN);
  return [warning, headline(readings), failed(tally), lastMinute(readings), totals(tally)];
}

/**
 * A counter that fell means a restart, after which earlier readings are no base to count from.
 * @type {(readings: Scrape[], tally: Tally, time: number) => Scrape[]}
 */
function extend(readings, tally, time) {
  const changes = [...(readings.at(-1)?.tally ?? [])];
  /** @type {(sample: Sample) => boolean} */
  const fell = ([series, was]) => /_count|_total/.test(series) && (tally.get(series) ?? 0) < was;
  const kept = changes.some(fell) ? [] : readings.filter((old) => time - old.time <= WINDOW);
  return [...kept, { tally, time }];
}

/**
 * @param {Scrape} before
 * @param {Scrape} after
 */
function between(before, after) {
  const measures = measure(since(before.tally, after.tally));
  const seconds = after.time - before.time;
  return {
    ...measures,
    seconds,
    time: after.time,
    rate: seconds ? measures.requests / seconds : null,
  };
}

/** @type {(readings: Scrape[]) => Child} */
function headline(readings) {
  const latest = readings[readings.length - 1];
  const { rate, seconds, median, slowest, fallback, ...lately } = between(readings[0], latest);
  const recent = seconds > 0 && `; ${count(lately.failures)} in the last ${Math.round(seconds)} s`;
  return figures([
    [
      "Requests a second",
      shown(rate, rounded),
      seconds ? `over the last ${Math.round(seconds)} s` : "measuring",
    ],
    ["Median latency", shown(median, latency), slowest && `99% within ${latency(slowest)}`],
    ["Trending lists", shown(fallback, percent), "asked for, or for want of a history"],
    ["Failed requests", count(measure(latest.tally).failures), ["since the start", recent]],
  ]);
}

/** @type {(tally: Tally) => Child} */
function failed(tally) {
  const { degraded } = measure(tally);
  const rows = failures(tally).map(({ route, status, times }) => [
    [el("code", {}, route), note(`${status} ${CAUSES[status] ?? ""}`)],
    count(times),
  ]);
  if (!rows.length && !degraded) return null;
  return card(
    "What failed since the service started",
    rows.length > 0 && table("numbers", ["Route and status", "Requests"], rows),
    degraded > 0 && note(`${counted(degraded, "list")} had to be made without the store.`),
  );
}

/** @type {(readings: Scrape[]) => Child} */
function lastMinute(readings) {
  const title = "The last minute";
  const steps = readings.slice(1).map((reading, n) => between(readings[n], reading));
  if (!steps.some((step) => step.requests)) {
    return card(
      title,
      empty("All quiet", "Rate, latency and trending lists are drawn as requests arrive."),
    );
  }
  const now = steps[steps.length - 1].time;
  /** @type {(field: "rate" | "median" | "slowest" | "fallback", name?: string) => Series} */
  const line = (field, name) => ({ name, points: steps.map((s) => [s.time - now, s[field]]) });
  /** @type {(title: string, series: Series[], format?: Format) => Child} */
  const chart = (title, series, format) => lines({ title, series, format, ...AXES });
  const charts = [
    chart("Requests a second", [line("rate")]),
    chart("Latency, ms", [line("median", "median"), line("slowest", "99%")]),
    chart("Trending lists", [line("fallback")], percent),
  ];
  const caveat = "Latency is the time inside the service, estimated from histogram buckets.";
  return card(title, el("div.multiples", {}, charts), note(caveat));
}

/** @type {(tally: Tally) => Child} */
function totals(tally) {
  const title = "Since the service started";
  const { requests, sources } = measure(tally);
  if (!requests) return card(title, empty("No traffic yet", "Ask for a list, and it shows here."));
  const top = Math.max(...sources.values());
  const made = [...sources]
    .filter(([, lists]) => lists)
    .map(([source, mean]) => [source, bar({ mean }, top, count, source !== "trending")]);
  const routes = byRoute(tally).map(({ route, requests, median, slowest }) => [
    el("code", {}, route),
    count(requests),
    shown(median, latency),
    shown(slowest, latency),
  ]);
  const tables = [
    table("numbers", ["Route", "Requests", "Median", "99%"], routes),
    table("bars.wordy", ["Source", "Lists"], made),
  ];
  return card(title, el("div.multiples", {}, tables));
}
