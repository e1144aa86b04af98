// Prometheus text as numbers. A tally maps each series, as it is written, to its value.

/** @typedef {Map<string, number>} Tally */
/** @typedef {[series: string, value: number]} Sample */
/** @typedef {ReturnType<typeof measure>} Measures */

/** @type {(text: string) => Tally} */
export function parse(text) {
  const samples = text.matchAll(/^nextpick_(.+) (\S+)$/gm);
  return new Map(Array.from(samples, ([, series, value]) => [series, Number(value)]));
}

/**
 * Without the requests to other routes than these.
 * @type {(paths: string[], tally: Tally) => Tally}
 */
export const only = (paths, tally) =>
  new Map([...tally].filter(([series]) => ["", ...paths].includes(label(series, "route"))));

/** @type {(before: Tally, now: Tally) => Tally} */
export const since = (before, now) =>
  new Map(Array.from(now, ([series, value]) => [series, value - (before.get(series) ?? 0)]));

/** @type {(series: string, name: string) => string} */
const label = (series, name) => series.match(`[{,]${name}="([^"]*)"`)?.[1] ?? "";
/** @type {(samples: Sample[]) => number} */
const sum = (samples) => samples.reduce((total, [, value]) => total + value, 0);
/** @type {(tally: Tally, name: string) => Sample[]} */
const named = (tally, name) => [...tally].filter(([series]) => series.split("{")[0] === name);

/** @type {(tally: Tally, part: string) => Sample[]} */
const requests = (tally, part) => named(tally, `request_seconds_${part}`);

/** @type {(sample: Sample) => boolean} */
const hasFailed = ([series]) => Number(label(series, "status")) >= 400;
/** @type {(sample: Sample) => string} */
const route = ([series]) => `${label(series, "method")} ${label(series, "route")}`;

/**
 * The requests that were refused or failed, the commonest first.
 * @param {Tally} tally
 */
export const failures = (tally) =>
  requests(tally, "count")
    .filter(hasFailed)
    .toSorted(([, a], [, b]) => b - a)
    .map((one) => ({ route: route(one), status: label(one[0], "status"), times: one[1] }));

/** @param {Tally} tally */
export function measure(tally) {
  const [counts, buckets] = [requests(tally, "count"), requests(tally, "bucket")];
  const answers = named(tally, "answers_total");
  const sources = new Map(answers.map(([series, lists]) => [label(series, "source"), lists]));
  return {
    requests: sum(counts),
    failures: sum(counts.filter(hasFailed)),
    median: quantile(buckets, 0.5),
    slowest: quantile(buckets, 0.99),
    sources,
    fallback: sum(answers) ? (sources.get("trending") ?? 0) / sum(answers) : null,
    degraded: tally.get("degraded_answers_total") ?? 0,
  };
}

/**
 * Each route with its measures, the busiest first.
 * @type {(tally: Tally) => (Measures & {route: string})[]}
 */
export function byRoute(tally) {
  return [...Map.groupBy(tally, route)]
    .map(([name, samples]) => ({ route: name, ...measure(new Map(samples)) }))
    .filter((measures) => measures.requests)
    .sort((a, b) => b.requests - a.requests);
}

/**
 * In milliseconds, interpolated within a bucket as Prometheus does. Null with no requests.
 * @type {(buckets: Sample[], share: number) => number | null}
 */
function quantile(buckets, share) {
  /** @type {(sample: Sample) => number} */
  const edge = ([series]) => 1000 * Number(label(series, "le").replace("Inf", "Infinity"));
  const steps = [...Map.groupBy(buckets, edge)].map(([top, samples]) => [top, sum(samples)]);
  steps.sort(([a], [b]) => a - b);
  const rank = share * (steps.at(-1)?.[1] ?? 0);
  if (!(rank > 0)) return null;
  const place = steps.findIndex(([, within]) => within >= rank);
  const [[low, below], [high, within]] = [steps[place - 1] ?? [0, 0], steps[place]];
  return high === Infinity ? low : low + ((high - low) * (rank - below)) / (within - below);
}
