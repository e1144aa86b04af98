"""What a shop's owner would object to in the items' lists, whatever their accuracy."""

import numpy as np
from scipy import sparse

from nextpick.arrays import Floats, Ints, Mask, best_first
from nextpick.data.fees import naming
from nextpick.data.history import History
from nextpick.ranking.kinds import KINDS
from nextpick.ranking.stages import Stages
from nextpick_training.data.dormancy import offered
from nextpick_training.data.interactions import Interactions
from nextpick_training.data.split import DAY
from nextpick_training.evaluation.report import Believability
from nextpick_training.evaluation.sets import EvaluationSet, fixed_sample, known_items
from nextpick_training.evaluation.summary import SHOWN

BEST_SELLERS, MOST_LISTS = 500, 5000
STALE_DAYS, STALE_SHARE = 90, 0.25
"""An item is stale after so many days unsold or, in a shorter log, that share of its span."""
LEADERS = 3


def believability(name: str, model: Stages, log: Interactions) -> Believability:
    """Of the similar and bought-together top tens of a model that was trained on `log`."""
    users, catalogue = log.popularity.users(), log.catalogue
    sold = np.flatnonzero(users)
    items, famous = fixed_sample(sold, MOST_LISTS), sold[best_first(users[sold], BEST_SELLERS)]
    together, similar = (_lists(model, log, kind, items) for kind in ("bought-together", "similar"))
    of_famous, both = _lists(model, log, "similar", famous), np.vstack([together, similar])
    listed, untitled = both[both >= 0], np.array([not item.get("title") for item in catalogue])
    fees = np.array([naming(item.get("title") or "") > 0 for item in catalogue])
    days = min(STALE_DAYS, STALE_SHARE * log.popularity.span / DAY)
    dated, stale = log.clock == "dates", (_silences(log) > days * DAY) & ~offered(log)
    return Believability(
        model=name,
        fees=_share_with(fees & (not log.top_rating), both),
        commonest=np.bincount(together[together >= 0], minlength=1).max() / len(together),
        stale=_share_with(stale, of_famous) if dated else None,
        stale_days=round(days, 1) if dated else None,
        unproven=_share_with(users == 1, of_famous[:, :LEADERS]),
        untitled=None if untitled.all() else np.count_nonzero(untitled[listed]),
    )


def _lists(model: Stages, log: Interactions, kind: str, items: Ints) -> Ints:
    carts, no_targets = list(items[:, None]), sparse.csr_array((len(items), log.n_items))
    histories = [History.of(cart) for cart in carts]
    queries = EvaluationSet(histories, carts, no_targets, known_items(log), kind=KINDS[kind])
    return queries.lists(model, SHOWN)


def _share_with(unwanted: Mask, lists: Ints) -> float:
    return float((unwanted[lists] & (lists >= 0)).any(axis=1).mean())


def _silences(log: Interactions) -> Floats:
    """[items]: the seconds from each one's last liking to the end of the log."""
    last, liked = np.zeros(log.n_items), log.weight > 0
    np.maximum.at(last, log.item[liked], log.time[liked])
    return log.popularity.end - last
