// Experiments' reports: what may be concluded, each arm's lift with its interval, and its figures.

/** @import { Child } from "../drawing/types.js" */
/** @import { Arm, Call, Experiment, Lift } from "../types.js" */

import { asAdmin, post, remove } from "../api.js";
import { button, inBrief } from "../controls.js";
import {
  amount,
  capitalised,
  count,
  day,
  el,
  note,
  percent,
  rounded,
  table,
} from "../drawing/dom.js";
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
 * Intervals on one scale. One that is too wide runs off its end.
 * @type {(report: Experiment) => Child}
 */
function lifts({ arms: [control, ...others], metric }) {
  /** @type {(...parts: (keyof Lift)[]) => number} */
  const widest = (...parts) =>
    Math.max(...others.flatMap(({ lift }) => parts.map((part) => Math.abs(lift[part] ?? 0))));
  const reach = Math.min(widest("low", "mean", "high"), Math.max(1, 2 * widest("mean")));
  const right = Math.ceil(12 * reach || 1) / 10;
  const left = -Math.min(1, right);
  const zero = left / (left - right);
  const axis = [zero > 0.3 && signed(left), "same", signed(right)];
  return el(
    "figure.lifts",
    { "--zero": zero },
    el("figcaption", {}, `Lift in ${metric} per user over “${control.name}”`),
    others.map(({ name, lift }) => [el("span", {}, name), interval(lift, left, right)]),
    el(
      "div.axis",
      {},
      axis.map((label) => el("span", {}, label)),
    ),
  );
}

/** @type {(lift: Lift, left: number, right: number) => Child} */
function interval({ mean, low, high }, left, right) {
  if (low === null) return el("div.span.note", {}, "Too little to go on");
  const top = high ?? Infinity;
  /** @type {(lift: number) => number} */
  const place = (lift) => Math.min(1, Math.max(0, (lift - left) / (right - left)));
  const range = high === null ? `at least ${signed(low)}` : `${signed(low)} to ${signed(high)}`;
  const tone = low > 0 ? "better" : top < 0 ? "worse" : "open";
  const ends = { "--low": place(low), "--high": place(top) };
  return el(
    `div.span.${tone}`,
    { role: "img", "aria-label": `Lift: ${range}`, title: range },
    el(`span.range${low < left ? ".from-afar" : ""}${top > right ? ".to-afar" : ""}`, ends),
    mean !== null && el("span.point", { "--mean": place(mean) }, el("span", {}, signed(mean))),
  );
}

/** @type {(report: Experiment) => Child} */
function armFigures({ arms, metric, cap }) {
  const format = metric === "revenue" ? amount : rounded;
  /** @type {(arm: Arm, place: number) => Child[]} */
  const row = ({ name, share, changes, users, clicks, orders, revenue, mean }, place) => {
    const about = [percent(share), !place && "control", inBrief(changes)].filter(Boolean);
    return [
      [el("strong", {}, name), " ", el("span.note", {}, about.join(" · "))],
      ...[users, clicks, orders].map(count),
      amount(revenue),
      format(mean),
    ];
  };
  const headers = ["Arm", "Users", "Clicks", "Orders", "Revenue", "Per user"];
  return [
    table("numbers.stacked", headers, arms.map(row)),
    note(
      "An arm counts all that its users did after their first list, clicked or not. ",
      `“Per user” is their mean ${metric}`,
      cap === null ? "." : `, counting at most ${format(cap)} for any one of them.`,
    ),
  ];
}
