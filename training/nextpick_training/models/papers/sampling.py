"""The examples that the papers' models learn from: observed pairs, each with fresh negatives."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from nextpick.arrays import Floats, Ints, Mask, offsets
from nextpick_training.data.interactions import Interactions

CHUNK = 1 << 18


class Batch(NamedTuple):
    users: Tensor
    """[pairs]."""
    items: Tensor
    """[pairs, 1 + negatives]: the observed item, then items that its user has never seen."""
    targets: Tensor
    """[pairs]: the observed item's label, from 0 to 1. A negative's label is 0."""
    has_negatives: Tensor
    """[pairs]: 0 for a user who has seen every item, whose negatives mean nothing, else 1."""


class Pairs(nn.Module):
    """A log's distinct (user, item) pairs in user order, as buffers that move to the device.

    Each guest order counts as one more user. A liked pair has the label 1. With `ratings`, a
    rated pair, liked or not, has its rating's share of the top of the scale.
    """

    users: Tensor
    items: Tensor
    targets: Tensor
    unseen: Tensor
    """[users]: how many items each has no event with."""
    starts: Tensor
    """[users + 1]: where each user's seen items start in `gaps`."""
    gaps: Tensor
    """For each seen item, user * n_items + the number of unseen items below it. Ascending."""

    def __init__(self, log: Interactions, ratings: bool = False) -> None:
        super().__init__()
        guest = log.user < 0
        self.guests: Ints = np.unique(log.order[guest])
        self.known_users = log.n_users
        self.n_users, self.n_items = log.n_users + len(self.guests), log.n_items
        keys: Ints = log.user.astype(np.int64)
        keys[guest] = log.n_users + self.guests.searchsorted(log.order[guest])
        keys, labels = _labelled(keys * log.n_items + log.item, log, ratings)
        users, items = np.divmod(keys, log.n_items)
        starts = offsets(np.bincount(users, minlength=self.n_users))
        kept = labels > 0
        buffers = {
            "users": users[kept].astype(np.int32),
            "items": items[kept].astype(np.int32),
            "targets": labels[kept],
            "unseen": log.n_items - np.diff(starts),
            "starts": starts,
            "gaps": keys - (np.arange(len(keys)) - starts[users]),
        }
        for name, values in buffers.items():
            self.register_buffer(name, torch.from_numpy(values), persistent=False)
        self.active_users = int(np.count_nonzero(np.bincount(users[kept])))
        self.picked: Mask = np.bincount(items[kept], minlength=log.n_items) > 0
        """[items]: those that are in a pair."""

    def __len__(self) -> int:
        return len(self.items)

    def shuffled(self, steps: int, random: torch.Generator) -> Iterator[Tensor]:
        """The places of all pairs, in `steps` random batches."""
        order = torch.randperm(len(self), generator=random, device=random.device)
        return iter(order.tensor_split(steps))

    def by_user(self, steps: int, random: torch.Generator) -> Iterator[Tensor]:
        """The same, with all of a user's pairs side by side in one batch."""
        turns = torch.randperm(self.n_users, generator=random, device=random.device)
        turn, order = turns[self.users].sort(stable=True)
        ends = torch.unique_consecutive(turn, return_counts=True)[1].cumsum(0)
        lasts = [math.ceil(self.active_users * (step + 1) / steps) - 1 for step in range(steps)]
        return (order[start:end] for start, end in pairwise([0, *ends[lasts].tolist()]))

    def batches(
        self, order: Iterator[Tensor], negatives: int, random: torch.Generator
    ) -> Iterator[Batch]:
        """An epoch, in batches of these places. Negatives are drawn in user order, for caches."""
        items = self.items.new_empty((len(self), 1 + negatives))
        items[:, 0] = self.items
        for start in range(0, len(self), CHUNK):
            chunk = slice(start, start + CHUNK)
            items[chunk, 1:] = self._unseen_items(self.users[chunk], negatives, random)
        for places in order:
            users, targets = self.users[places].long(), self.targets[places]
            chosen = items.index_select(0, places).long()
            yield Batch(users, chosen, targets, (self.unseen[users] > 0).float())

    def _unseen_items(self, users: Tensor, count: int, random: torch.Generator) -> Tensor:
        """[users, count] uniform draws, none of which has to be rejected.

        The r-th unseen item is r plus the number of seen items with at most r unseen ones below.
        """
        users = users.long()[:, None]
        ranks = torch.randint(2**62, (len(users), count), generator=random, device=random.device)
        ranks %= self.unseen[users].clamp(min=1)
        below = torch.searchsorted(self.gaps, users * self.n_items + ranks, right=True)
        return (ranks + below - self.starts[users]).clamp(max=self.n_items - 1)


def _labelled(keys: Ints, log: Interactions, ratings: bool) -> tuple[Ints, Floats]:
    """The distinct keys in order, each with the highest label among its events."""
    labels = (log.weight > 0).astype(np.float32)
    if ratings and log.rating is not None and log.top_rating:
        labels = np.where(np.isnan(log.rating), labels, log.rating / log.top_rating)
    distinct, places = np.unique(keys, return_inverse=True)
    highest = np.zeros(len(distinct), np.float32)
    np.maximum.at(highest, places, labels)
    return distinct, highest
