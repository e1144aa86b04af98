// Bars and lines. Labels are HTML and only the lines are SVG, so a chart fits any width.

/** @import { Estimate, Format, LineChart, Point } from "./types.js" */

import { el, rounded } from "./dom.js";

export const HUES = 6; // How many values of data-hue have a colour in theme.css.

/**
 * Where a scale for bars ends. A wide interval runs off it, so that the bars stay readable.
 * @type {(estimates: Estimate[]) => number}
 */
export function scaleTop(estimates) {
  const [mean, high] = [estimates.map((e) => e.mean), estimates.map((e) => e.high)];
  return Math.min(Math.max(...high), 1.25 * Math.max(...mean));
}

/**
 * A bar from zero, on a scale that ends at `top`, with its interval if it has one.
 * @param {{mean: number, low?: number, high?: number}} estimate
 * @param {number} top
 * @param {Format} format
 * @param {boolean} strong
 */
export function bar({ mean, low = mean, high }, top, format, strong) {
  /** @type {(value: number) => number} */
  const share = (value) => Math.min(1, Math.max(0, value) / (top || 1));
  const interval =
    high !== undefined &&
    el(high > top ? "span.interval.cut" : "span.interval", {
      title: `${format(low)} to ${format(high)}`,
      "--low": share(low),
      "--high": share(high),
    });
  const track = el("span.track", {}, el("span.length", { "--mean": share(mean) }), interval);
  const value = el("span.value", { "--digits": format(top).length }, format(mean));
  return el(strong ? "div.bar.strong" : "div.bar", {}, track, value);
}

/**
 * A line chart. A y of null leaves a gap.
 * @type {(chart: LineChart) => HTMLElement}
 */
export function lines({ title, series, across, fromZero = false, mark, format = rounded }) {
  const heights = series.flatMap(({ points }) => points.map(([, y]) => y ?? NaN));
  const values = heights.filter(Number.isFinite);
  const levels = ticks(fromZero ? [0, ...values] : values);
  const [[left], [right]] = [across[0], across[across.length - 1]];
  const [bottom, top] = [levels[0], levels[levels.length - 1]];
  /** @type {(point: Point) => number[]} */
  const place = ([x, y]) => [
    right === left ? 50 : (100 * (x - left)) / (right - left),
    (100 * (top - (y ?? NaN))) / (top - bottom),
  ];
  /** @type {(point: Point) => object} */
  const at = (point) => ({ "--x": place(point)[0], "--y": place(point)[1] });
  const paths = series.map(({ points }, n) => trace(points, place, n % HUES));
  const range = [Math.min(...values), Math.max(...values)].map(format).join(" to ");
  const plot = el(
    "div.plot",
    { role: "img", "aria-label": `${title}: ${values.length ? range : "no data"}` },
    levels.map((y) => el("span.level", at([left, y]), el("span", {}, format(y)))),
    el("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" }, paths),
    mark && el("span.mark", at(mark)),
  );
  const keys = series.map(({ name }, n) => name && el("span.key", { "data-hue": n % HUES }, name));
  const axis = el(
    "div.axis",
    {},
    across.map(([, label]) => el("span", {}, label)),
  );
  return el("figure", {}, el("figcaption", {}, title, keys), plot, axis);
}

/**
 * A line, and a dot at each point, which is a step of no length with round ends.
 * @type {(points: Point[], place: (point: Point) => number[], hue: number) => Element[]}
 */
function trace(points, place, hue) {
  /** @type {(n: number) => boolean} */
  const has = (n) => Number.isFinite(points[n]?.[1]);
  /** @type {(step: (at: number[], n: number) => string) => string} */
  const steps = (step) => points.map((point, n) => (has(n) ? step(place(point), n) : "")).join("");
  return [
    el("path", { "data-hue": hue, d: steps((at, n) => (has(n - 1) ? `L${at}` : `M${at}`)) }),
    el("path.dots", { "data-hue": hue, d: steps((at) => `M${at}h0`) }),
  ];
}

/**
 * A few round levels that span the values.
 * @type {(values: number[]) => number[]}
 */
function ticks(values) {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const rough = (high - low || Math.abs(high) || 1) / 3;
  const unit = 10 ** Math.floor(Math.log10(rough));
  const step = unit * ([1, 2, 5].find((times) => times * unit >= rough) ?? 10);
  const first = Math.floor(low / step);
  const length = Math.max(2, Math.ceil(high / step) - first + 1);
  return Array.from({ length }, (_, n) => (first + n) * step);
}
