"""Training examples for the default model, drawn on the device.

Histories are cut into windows of similar length. A window is cut again at a few random points:
what lies before a cut is the context, and the items that are new after it are the targets.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from nextpick.arrays import Floats, Ints, Mask, earlier_equals
from nextpick.scorers.default import ticks
from nextpick_training.data.interactions import Interactions
from nextpick_training.models.default.hyperparameters import Design
from nextpick_training.models.default.time_features import past_trends, recency

HORIZON = 0.4
"""In ticks: the half-life of a target's weight, by how far after the cut it lies."""
ORDER_HORIZON = 50.0
"""The same before an order, all of which is to be predicted."""
FEWEST_STEPS = 32
"""A small log gets smaller batches, so that an epoch has about this many."""


class Batch(NamedTuple):
    items: Tensor
    """[windows, events]."""
    context: Tensor
    """[windows, cuts, scales, events]: the formula's a."""
    targets: Tensor
    """[windows, cuts, events]: each one's weight in the loss."""
    rivals: Tensor
    """[windows, cuts, events] bool: the items that the user has yet to pick at the cut."""
    periods: Tensor
    """[windows, cuts]: rows of `trend`."""
    negatives: Tensor
    """[negatives] distinct items, ascending."""
    corrections: Tensor
    """[windows, negatives]: minus the log chance of being drawn, or very low if in the window."""


class Windows(nn.Module):
    """A module only so that its buffers follow the network to the device."""

    item: Tensor
    owner: Tensor
    weight: Tensor
    new: Tensor
    opens: Tensor
    clock: Tensor
    say: Tensor
    period: Tensor
    trend: Tensor
    spans: Tensor
    chance: Tensor
    thresholds: Tensor
    half_lives: Tensor

    def __init__(self, log: Interactions, design: Design) -> None:
        super().__init__()
        self.design = design
        starts = log.histories.starts
        opens = (np.diff(log.order, prepend=-1) != 0) & (log.order >= 0) & (design.order_ticks > 0)
        pauses = np.diff(log.time, prepend=log.time[0])
        period, trend = past_trends(log, design)
        chance = _chances(np.bincount(log.item, minlength=log.n_items), design.negatives)
        spans = _spans(starts, design)
        columns = {
            "item": log.item.astype(np.int64),
            "owner": log.user,
            "weight": log.weight,
            "new": earlier_equals(log.user.astype(np.int64) * log.n_items + log.item) == 0,
            "opens": opens,
            "clock": ticks(pauses, design.pause_ticks).cumsum(dtype=float),
            "say": _says(log, design, opens),
            "period": period.astype(np.int32),
            "trend": trend,
            "spans": spans,
            "chance": chance.astype(np.float32),
            "thresholds": chance.cumsum(),
            "half_lives": np.array(design.context_half_lives, np.float32),
        }
        for name, column in columns.items():
            self.register_buffer(name, torch.as_tensor(column), persistent=False)
        self.draws = round(chance.sum())
        self.cells = int(np.clip(len(log) // FEWEST_STEPS, 64, design.batch_size))
        self.groups = _groups(np.sort(spans[:, 1])[::-1], self.cells)

    def epoch(self, random: torch.Generator) -> Iterator[Batch]:
        by_length = (self._uniform(random, len(self.spans)) - self.spans[:, 1]).argsort()
        shuffled = None
        if not self.design.ordered:
            shuffled = (self.owner.double() + 0.9 * self._uniform(random, len(self.item))).argsort()
        for group in np.random.default_rng(random.initial_seed()).permutation(len(self.groups)):
            first, end, width = self.groups[group]
            yield self._batch(self.spans[by_length[first:end]], width, shuffled, random)

    def _batch(
        self, spans: Tensor, width: int, shuffled: Tensor | None, random: torch.Generator
    ) -> Batch:
        start, length, first_cut = spans[:, :, None].unbind(1)
        place = torch.arange(width, device=spans.device)
        inside = place < length
        events = start + place * inside
        events = events if shuffled is None else shuffled[events]
        items, weights, new = (
            self.item[events],
            self.weight[events] * inside,
            self.new[events] & inside,
        )
        says = self.say[events] * (inside & (place >= first_cut))
        cuts = self._cuts(says, length, random)
        before = place < cuts[:, :, None]
        rivals = new[:, None] & ~before
        context, targets = (before * weights[:, None])[:, :, None], rivals * weights[:, None]
        if self.design.ordered:
            fading, nearness = self._timing(events, cuts)
            context, targets = context * fading, targets * nearness
        share = says.sum(1)[:, None, None] / (cuts.shape[1] * self.cells)
        targets = targets * (share / (targets.sum(2, keepdim=True) + 0.01))
        periods = self.period[events.gather(1, cuts)]
        return Batch(items, context, targets, rivals, periods, *self._negatives(items, random))

    def _cuts(self, says: Tensor, length: Tensor, random: torch.Generator) -> Tensor:
        """[windows, cuts]: the place of the first event after each cut."""
        count = max(round(says.shape[1] * self.design.cuts), 1)
        spread = (
            torch.arange(count, device=says.device) + self._uniform(random, len(says), 1)
        ) / count
        if self.design.ordered:
            cuts = torch.searchsorted(says.cumsum(1), spread * says.sum(1, keepdim=True))
        else:
            cuts = (
                length**spread if self.design.short_contexts else length * (1 + spread) / 2
            ).long()
        return cuts.clamp(min=1).minimum(length - 1)

    def _timing(self, events: Tensor, cuts: Tensor) -> tuple[Tensor, Tensor]:
        """How far each event has faded at each cut and scale, and how near it is as a target."""
        clock = (self.clock[events] - self.clock[events[:, :1]]).float()
        closed = self.opens[events.gather(1, cuts)][:, :, None]
        ages = (
            clock.gather(1, cuts - 1)[:, :, None]
            - clock[:, None]
            + closed * self.design.order_ticks
        )
        fading = (-ages[:, :, None] / self.half_lives[:, None]).clamp(-40, 0).exp2()
        ahead = clock[:, None] - clock.gather(1, cuts)[:, :, None]
        return fading, (-ahead / torch.where(closed, ORDER_HORIZON, HORIZON)).clamp(-40, 0).exp2()

    def _negatives(self, items: Tensor, random: torch.Generator) -> tuple[Tensor, Tensor]:
        """Evenly spaced draws along the items' chances, so that none comes twice."""
        marks = torch.arange(self.draws, device=items.device).double() + self._uniform(random, 1)
        negatives = torch.searchsorted(self.thresholds, marks).clamp(max=len(self.chance) - 1)
        slots = torch.searchsorted(negatives, items).clamp(max=self.draws - 1)
        corrections = -self.chance[negatives].clamp(min=1e-9).log().repeat(len(items), 1)
        return negatives, corrections.scatter_add(1, slots, -1e4 * (negatives[slots] == items))

    def _uniform(self, random: torch.Generator, *shape: int) -> Tensor:
        return torch.rand(shape, generator=random, device=self.item.device)


def _says(log: Interactions, design: Design, opens: Mask) -> Floats:
    """[events]: how much a cut before each matters. An order's lines share half of its start's."""
    lengths = np.diff(log.histories.starts)[log.user]
    says = recency(log, design) * lengths**-design.length_discount
    if design.order_ticks:
        lines = (log.order >= 0) & ~opens
        says[lines] *= 0.5 / np.bincount(log.order + 1)[log.order[lines] + 1]
    return np.asarray(says / says.mean(), np.float32)


def _spans(starts: Ints, design: Design) -> Ints:
    """[windows, 3]: start, length and earliest cut. A long history's windows overlap by a third."""
    lengths = np.diff(starts)
    stride = design.window * 2 // 3 if design.ordered else design.window
    counts = (-(-(lengths - design.window) // stride) + 1).clip(1) * (lengths > 1)
    user = np.repeat(np.arange(len(lengths)), counts)
    end = lengths[user] - stride * earlier_equals(user)
    begin = (end - design.window).clip(0)
    earliest = np.where(begin > 0, max(design.window - stride, 1), 1)
    spans: Ints = np.column_stack([starts[user] + begin, end - begin, earliest])[end - begin > 1]
    return spans


def _groups(lengths: Ints, cells: int) -> list[tuple[int, int, int]]:
    """The first window, the end and the width of each batch, for lengths that descend."""
    groups, first = [], 0
    while first < len(lengths):
        width = int(lengths[first])
        end = first + max(cells // max(width, 4), 1)
        groups.append((first, end, width))
        first = end
    return groups


def _chances(counts: Ints, draws: int) -> Floats:
    """Each item's chance of being a negative: by count^0.75, at most 1, and `draws` in all."""
    appeal = counts**0.75
    if np.count_nonzero(counts) <= draws:
        return (counts > 0).astype(np.float64)
    scale = draws / appeal.sum()
    for _ in range(30):
        scale *= draws / np.minimum(appeal * scale, 1).sum()
    chances: Floats = np.minimum(appeal * scale, 1)
    return chances
