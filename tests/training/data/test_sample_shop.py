"""The sample shop has the structure that other tests look for in lists."""

from collections import defaultdict
from itertools import permutations

from nextpick_training.data.sample_shop import ARTICLES, complements, substitutes, write_sample_shop
from nextpick_training.ingest import ReadOptions, read_log
from tests.support.logs import events


def test_complements_share_orders_and_substitutes_never_do(tmp_path):
    path, items = write_sample_shop(tmp_path)
    log, reading = read_log([path], ReadOptions(items=items))
    assert (reading.titled_items, reading.skipped) == (len(ARTICLES), {})
    baskets = defaultdict(list)
    for _, item, _, order, _ in events(log):
        baskets[order].append(item)
    together = [pair for basket in baskets.values() for pair in permutations(basket, 2)]
    related = {item: (substitutes(item), complements(item)) for item in ARTICLES}
    assert not any(b in related[a][0] for a, b in together)
    assert sum(b in related[a][1] for a, b in together) > 0.6 * len(together)


def test_the_seed_fixes_the_shop(tmp_path):
    first, same, other = (write_sample_shop(tmp_path, seed)[0].read_bytes() for seed in (1, 1, 2))
    assert first == same != other
