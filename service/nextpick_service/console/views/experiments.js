// Experiments' reports: what may be concluded, each arm's lift with its interval, and its figures.

/** @import { Child } from "../drawing/types.js" */
/** @import { Arm, Call, Experiment, Lift } from "../types.js" */

import { asAdmin, post, remove } from "../api.js";
import { button, inBrief } from "../controls.js";
import { amount, capitalised, count, day, el, note, percent, rounded } from "../drawing/dom.js";
import { table } from "../drawing/dom.js";
import { writer } from "../region.js";
import { link } from "../route.js";

/**
 * Gives the function that draws reports. A write's error stays with its experiment.
 * @type {(readAgain: () => unknown) => (reports: Experiment[]) => Child}
 */
export function experiments(readAgain) {
  /** @type {Map<string, ReturnType<typeof writer>>} */
  const writers = new Map();
  return (reports) =>
    reports.map((report) => {
      const own = writers.get(report.name) ?? writer(readAgain);
      writers.set(report.name, own);
      return experiment(report, actions(report, own.write), own.trouble);
    });
}

/** @type {(report: Experiment, actions: Child, trouble: Child) => Child} */
function experiment(report, actions, trouble) {
  const { name, placement, status, adopted, started, ended, conclusion, simulated } = report;
  const title = el(
    "h2.heading",
    {},
    `Experiment: ${name}`,
    el("span.badge.plain", {}, adopted ? `Adopted “${adopted}”` : capitalised(status)),
    simulated && el("span.badge", {}, "Simulated shoppers"),
  );
  const where = el("a", { href: link("placements", { name: placement }) }, placement);
  const when = ended ? `from ${day(started)} to ${day(ended)}` : `since ${day(started)}`;
  const [finding, ...detail] = conclusion.split(/(?<=\. )/);
  return el(
    "section.card.experiment",
    { "aria-label": `Experiment ${name}` },
    el("div.heading", {}, title, el("div.actions", {}, actions)),
    note("On ", where, `, ${when}.`),
    trouble,
    el(report.skewed ? "p.verdict.wrong" : "p.verdict", {}, finding, el("span", {}, detail)),
    lifts(report),
    armFigures(report),
  );
}

/** @type {(report: Experiment, write: (request: Call) => void) => Child} */
function actions({ name, status, winner }, write) {
  const path = ["experiments", name];
  /** @type {(question: string, request: Call) => () => unknown} */
  const ifSure = (question, request) => () => confirm(question) && write(asAdmin(request));
  const adopt = () => write(asAdmin(post([...path, "adopt"], { arm: winner })));
  const stop = ifSure(`Stop “${name}”? It cannot be started again.`, post([...path, "stop"], {}));
  return [
    winner !== null && status !== "adopted" && button(`Adopt “${winner}”`, adopt, "primary"),
    status === "running"
      ? button("Stop", stop)
      : button("Delete", ifSure(`Delete “${name}” and its results?`, remove(path))),
  ];
}

/** @type {(share: number) => string} */
const signed = (share) => `${share < 0 ? "−" : "+"}${percent(Math.abs(share))}`;

/**
 * Intervals on one scale, with no lift in the middle. One that is too wide runs off its end.
 * @type {(report: Experiment) => Child}
 */
function lifts({ arms: [control, ...others], metric }) {
  /** @type {(...parts: (keyof Lift)[]) => number} */
  const widest = (...parts) =>
    Math.max(...others.flatMap(({ lift }) => parts.map((part) => Math.abs(lift[part] ?? 0))));
  const reach = Math.min(widest("low", "mean", "high"), Math.max(1, 2 * widest("mean")));
  const edge = Math.ceil(11 * reach || 1) / 10;
  const axis = [`${signed(-edge)} worse`, "same", `better ${signed(edge)}`];
  return el(
    "figure.lifts",
    {},
    el("figcaption", {}, `Lift in ${metric} per user over “${control.name}”`),
    others.map(({ name, lift }) => [el("span", {}, name), interval(lift, edge)]),
    el(
      "div.axis",
      {},
      axis.map((label) => el("span", {}, label)),
    ),
  );
}

/** @type {(lift: Lift, edge: number) => Child} */
function interval({ mean, low, high }, edge) {
  if (low === null) return el("div.span.note", {}, "Too little to go on");
  const top = high ?? Infinity;
  /** @type {(lift: number) => number} */
  const place = (lift) => Math.min(1, Math.max(0, 0.5 + lift / (2 * edge)));
  const range = high === null ? `at least ${signed(low)}` : `${signed(low)} to ${signed(high)}`;
  const tone = low > 0 ? "better" : top < 0 ? "worse" : "open";
  const ends = { "--low": place(low), "--high": place(top) };
  return el(
    `div.span.${tone}`,
    { role: "img", "aria-label": `Lift: ${range}`, title: range },
    el(`span.range${low < -edge ? ".from-afar" : ""}${top > edge ? ".to-afar" : ""}`, ends),
    mean !== null && el("span.point", { "--mean": place(mean) }, el("span", {}, signed(mean))),
  );
}

/** @type {(report: Experiment) => Child} */
function armFigures({ arms, metric, cap }) {
  /** @type {(arm: Arm, place: number) => Child[]} */
  const row = ({ name, share, changes, users, clicks, orders, revenue, mean }, place) => {
    const about = [percent(share), !place && "control", inBrief(changes)].filter(Boolean);
    return [
      [el("strong", {}, name), " ", el("span.note", {}, about.join(" · "))],
      ...[users, clicks, orders].map(count),
      amount(revenue),
      rounded(mean),
    ];
  };
  const headers = ["Arm", "Users", "Clicks", "Orders", "Revenue", "Per user"];
  return [
    el("div.wide", {}, table("numbers", headers, arms.map(row))),
    note(
      "An arm counts all that its users did after their first list, clicked or not. ",
      `“Per user” is their mean ${metric}`,
      cap === null ? "." : `, counting at most ${rounded(cap)} for any one of them.`,
    ),
  ];
}
