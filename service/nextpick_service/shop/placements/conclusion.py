"""What may be concluded from an experiment, in plain words."""

from nextpick_service.shop.ledger.statistics import ALPHA, Lift, Verdict
from nextpick_service.shop.placements.definitions import Experiment


def conclusion(run: Experiment, verdict: Verdict) -> str:
    names, metric = [f"“{arm.name}”" for arm in run.arms], f"{run.metric} per user"
    if verdict.skewed:
        return (
            "Conclude nothing: the arms' users are too far from their shares for chance. Check "
            "that every arm's lists are asked for alike, and that none is cached."
        )
    ranges = " ".join(
        f"The lift of {name} over {names[0]} is {_range(lift)}."
        for name, lift in zip(names, verdict.lifts, strict=True)
        if lift["low"] is not None
    )
    if verdict.winner is not None:
        finding = f"{names[verdict.winner]} wins on {metric}, with {1 - ALPHA:.0%} confidence."
    elif better := [
        name for name, beaten in zip(names, verdict.beaten, strict=True) if 0 in beaten
    ]:
        verb = "beats" if len(better) == 1 else "beat"
        finding = f"{' and '.join(better)} {verb} {names[0]} on {metric}, but no arm beats all."
    elif not ranges:
        finding = "There is too little to go on" + ("." if run.ended else " yet.")
    elif run.ended:
        finding = f"No arm was shown to be best on {metric}, which does not make them equal."
    else:
        finding = f"No winner yet on {metric}. Looking as often as you like does no harm."
    return f"{finding} {ranges}".strip()


def _range(lift: Lift) -> str:
    low, high = lift["low"], lift["high"]
    return f"at least {low:+.1%}" if high is None else f"between {low:+.1%} and {high:+.1%}"
