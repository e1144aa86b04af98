// The page that `nextpick evaluate --report` writes.

/** @import { Evaluation, Reading } from "./types.js" */

import { believability } from "./believability.js";
import { day, el, fill, find } from "./dom.js";
import { quality } from "./quality.js";
import { howItWasRead, logFigures } from "./reading.js";

/** @type {{created: string, evaluation: Evaluation, reading: Reading}} */
const report = JSON.parse(find("#figures").textContent);
const logs = report.reading.files.map((file) => file.name).join(", ");

fill(
  find("main"),
  el(
    "div.intro",
    {},
    el("h1", {}, "Evaluation"),
    el("p", {}, `${logs}, on ${day(report.created)}`),
  ),
  logFigures(report.reading),
  quality(report.evaluation),
  believability(report.evaluation.believability ?? []),
  howItWasRead(report.reading),
);
