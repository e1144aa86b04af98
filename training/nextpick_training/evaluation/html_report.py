"""An evaluation as one HTML file that needs no other, drawn by the console's own chart code."""

import base64
import hashlib
import json
import re
from datetime import UTC, datetime
from importlib.resources import files

from nextpick_training.evaluation.report import Evaluation
from nextpick_training.ingest import Reading

DRAWING = files("nextpick") / "drawing"
MODULES = ("dom.js", "charts.js", "quality.js", "believability.js", "reading.js", "report.js")
"""They are joined into one module, so no two may declare the same name."""

OPENING = '<!doctype html>\n<html lang="en">\n<meta name="generator" content="nextpick">\n'
PAGE = """\
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Evaluation · nextpick</title>
<style>{style}</style>
<header class="awning"><span class="brand">nextpick</span></header>
<main><noscript>This report needs JavaScript to draw its charts.</noscript></main>
<script type="application/json" id="figures">{figures}</script>
<script type="module">{script}</script>
</html>
"""


def html_report(evaluation: Evaluation, reading: Reading) -> str:
    figures = {
        "created": datetime.now(UTC).isoformat(),
        "evaluation": evaluation.model_dump(mode="json"),
        "reading": reading.model_dump(mode="json"),
    }
    style = _source("theme.css")
    script = re.sub(r"(?m)^import [^;]+;\n", "", "\n".join(map(_source, MODULES)))
    return OPENING + PAGE.format(
        policy=f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}",
        style=style,
        figures=json.dumps(figures).replace("<", r"\u003c"),  # A name may hold "</script>".
        script=script,
    )


def is_report(start: bytes) -> bool:
    """Whether a file that starts with these bytes is one of ours."""
    return start.splitlines()[:3] == OPENING.encode().splitlines()


def _source(name: str) -> str:
    return (DRAWING / name).read_text(encoding="utf-8")


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
