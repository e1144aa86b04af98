// The page that `nextpick evaluate --report` writes.

import { day, el, fill } from "./dom.js";
import { quality } from "./quality.js";
import { howItWasRead, logFigures } from "./reading.js";

const report = JSON.parse(document.getElementById("figures").textContent);
const logs = report.reading.files.map((file) => file.name).join(", ");

fill(
  document.querySelector("main"),
  el(
    "div.intro",
    {},
    el("h1", {}, "Evaluation"),
    el("p", {}, `${logs}, on ${day(report.created)}`),
  ),
  logFigures(report.reading),
  quality(report.evaluation),
  howItWasRead(report.reading),
);
