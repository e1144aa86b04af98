"""Training examples for the default model, drawn on the device.

Histories are cut into windows of similar length, each with a few random prediction positions.
The events before a position are the context, and the items that are new from it on the targets.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from nextpick.arrays import Floats, Ints, Mask, earlier_equals, run_starts
from nextpick.scorers.default import HOUR
from nextpick_training.data.interactions import Interactions
from nextpick_training.models.default.hyperparameters import Hyperparameters
from nextpick_training.models.default.time_features import past_trends, recency

HORIZON = 0.4
"""The half-life of a target's weight, in events after the prediction position."""
ORDER_HORIZON = 50.0
"""The same at the start of an order, all of which is to be predicted."""
REHEARSAL = 0.25
"""How often an epoch takes a window that is already learned, beside one with a new event."""
FEWEST_STEPS = 32
"""The steps in an epoch of a small log, which gets smaller batches to have them."""


class Chosen(NamedTuple):
    """The windows of one step."""

    events: Tensor
    """[windows, events]: rows of the log. A short window is padded with its first."""
    spans: Tensor
    """[windows]: rows of `Windows.spans`."""


class Batch(NamedTuple):
    items: Tensor
    """[windows, events]."""
    context: Tensor
    """[windows, positions, scales, events]: the formula's a."""
    targets: Tensor
    """[windows, positions, events]: each one's weight in the loss."""
    unseen: Tensor
    """[windows, positions, events] bool: the targets and in-window negatives, yet to be picked."""
    periods: Tensor
    """[windows, positions or 1]: rows of `trend`."""
    negatives: Tensor
    """[negatives] distinct items, ascending."""
    corrections: Tensor
    """[windows, negatives]: minus the log inclusion probability, or very low if in the window."""


class Windows(nn.Module):
    """A log's training windows. It is a module so that its buffers move with the network.

    Every user of the log has an event, as in `by_visitor` and `by_order`.
    """

    item: Tensor
    owner: Tensor
    weight: Tensor
    new: Tensor
    order_start: Tensor
    clock: Tensor
    sample_weight: Tensor
    period: Tensor
    trend: Tensor
    spans: Tensor
    chances: Tensor
    gains: Tensor
    inclusion: Tensor
    thresholds: Tensor
    half_lives: Tensor

    def __init__(self, log: Interactions, hparams: Hyperparameters, since: float) -> None:
        super().__init__()
        self.hparams = hparams
        order_start = run_starts(log.order) & (log.order >= 0) & (hparams.order_age > 0)
        period, trend = past_trends(log, hparams)
        counts = np.bincount(log.item, minlength=log.n_items)
        inclusion = _inclusion_probabilities(counts, hparams.negatives)
        spans, weights = (
            _spans(log.histories.starts, hparams),
            _sample_weights(log, hparams, order_start),
        )
        chances = _chances(spans, weights, hparams.coverage)
        gains = (1 / chances).astype(np.float32)
        chances[log.time[spans[:, 0] + spans[:, 1] - 1] <= since] *= REHEARSAL
        columns = {
            "item": log.item,
            "owner": log.user,
            "weight": _relative(log, hparams.unit),
            "new": log.firsts(),
            "order_start": order_start,
            "clock": _clock(log.time, hparams.pause_age) if hparams.ordered else log.time[:0],
            "sample_weight": weights,
            "period": period,
            "trend": trend,
            "spans": spans,
            "chances": chances,
            "gains": gains,
            "inclusion": inclusion.astype(np.float32),
            "thresholds": inclusion.cumsum(),
            "half_lives": np.array(hparams.context_half_lives, np.float32),
        }
        for name, column in columns.items():
            self.register_buffer(name, torch.as_tensor(column), persistent=False)
        self.draws = round(inclusion.sum())
        self.cells = int(np.clip(len(log) // FEWEST_STEPS, 64, hparams.batch_size))
        longest = (-spans[:, 1]).argsort()
        self._taken = math.ceil(chances.sum() - 1e-6)
        places = chances[longest].cumsum().searchsorted(np.arange(self._taken), "right")
        self.groups = _groups(spans[longest[places], 1], self.cells)

    def epoch(self, random: torch.Generator) -> Iterator[Chosen]:
        """Windows are taken by systematic sampling, longest first, so that they fit `groups`."""
        device = self.item.device

        def uniform(count: int) -> Tensor:
            return torch.rand(count, generator=random, device=device, dtype=torch.float64)

        by_length = (uniform(len(self.spans)) - self.spans[:, 1]).argsort()
        taken = by_length[_systematic(self.chances[by_length].cumsum(0), self._taken, uniform(1))]
        shuffled = (
            None if self.hparams.ordered else (self.owner + uniform(len(self.item))).argsort()
        )
        for group in np.random.default_rng(random.initial_seed()).permutation(len(self.groups)):
            first, end, width = self.groups[group]
            start, length, _ = self.spans[taken[first:end], :, None].unbind(1)
            place = torch.arange(width, device=device)
            events = start + place * (place < length)
            yield Chosen(events if shuffled is None else shuffled[events], taken[first:end])

    def draw(self, chosen: Chosen) -> Batch:
        events, (start, length, earliest) = (
            chosen.events,
            self.spans[chosen.spans, :, None].unbind(1),
        )
        place = torch.arange(events.shape[1], device=events.device)
        inside = place < length
        items, weights = self.item[events].long(), self.weight[events] * inside
        sample_weights = self.sample_weight[events] * (inside & (place >= earliest))
        sample_weights *= self.gains[chosen.spans, None]
        positions = self._positions(sample_weights, length)
        before = place < positions[:, :, None]
        unseen = (self.new[events] & inside)[:, None] & ~before
        context, targets = (before * weights[:, None])[:, :, None], unseen * weights[:, None]
        if self.hparams.ordered:
            decay, nearness = self._timing(events, positions)
            context, targets = decay.mul_(context), nearness.mul_(targets)
        share = sample_weights.sum(1)[:, None, None] / (positions.shape[1] * self.cells)
        targets = targets * (share / (targets.sum(2, keepdim=True) + 0.01))
        periods = self.period[events.gather(1, positions) if self.hparams.trend else start].long()
        return Batch(items, context, targets, unseen, periods, *self._negatives(items))

    def _positions(self, weights: Tensor, length: Tensor) -> Tensor:
        """[windows, positions]: the places of the first events to predict, by sample weight."""
        count = max(round(weights.shape[1] * self.hparams.positions), 1)
        offsets = torch.rand_like(weights[:, :1])
        spread = (torch.arange(count, device=weights.device) + offsets) / count
        if self.hparams.ordered:
            positions = torch.searchsorted(weights.cumsum(1), spread * weights.sum(1, keepdim=True))
        elif self.hparams.short_contexts:
            positions = (length**spread).long()
        else:
            positions = (length * (1 + spread) / 2).long()
        return positions.clamp(min=1).minimum(length - 1)

    def _timing(self, events: Tensor, positions: Tensor) -> tuple[Tensor, Tensor]:
        """Each event's decay at each position: in the context at each scale, and as a target."""
        clock = (self.clock[events] - self.clock[events[:, :1]]).float()
        closed = self.order_start[events.gather(1, positions)][:, :, None]
        ages = clock.gather(1, positions - 1)[:, :, None] - clock[:, None]
        ages = ages + closed * self.hparams.order_age
        decay = (ages[:, :, None] * (-1 / self.half_lives[:, None])).clamp_(-40, 0).exp2_()
        ahead = clock[:, None] - clock.gather(1, positions)[:, :, None]
        return decay, (ahead / -torch.where(closed, ORDER_HORIZON, HORIZON)).clamp_(-40, 0).exp2_()

    def _negatives(self, items: Tensor) -> tuple[Tensor, Tensor]:
        """Negatives and their corrections, by systematic sampling, so that none comes twice."""
        negatives = _systematic(self.thresholds, self.draws, torch.rand_like(self.thresholds[:1]))
        slots = torch.searchsorted(negatives, items).clamp(max=self.draws - 1)
        corrections = -self.inclusion[negatives].clamp(min=1e-9).log().repeat(len(items), 1)
        return negatives, corrections.scatter_add(1, slots, -1e4 * (negatives[slots] == items))


def _systematic(thresholds: Tensor, count: int, offset: Tensor) -> Tensor:
    """Systematic sampling. `thresholds` are the running totals of inclusion probabilities."""
    points = torch.arange(count, device=thresholds.device) + offset
    return torch.searchsorted(thresholds, points).clamp(max=len(thresholds) - 1)


def _chances(spans: Ints, sample_weights: Floats, coverage: float) -> Floats:
    """[windows]: the probability that an epoch takes each. Those that weigh little are a waste."""
    start, length, earliest = spans.T
    totals = np.append(0, sample_weights.cumsum(dtype=float))
    means = (totals[start + length] - totals[start + earliest]) / (length - earliest)
    chances: Floats = (coverage * means.clip(1e-6)).clip(max=1)
    return chances


def _sample_weights(log: Interactions, hparams: Hyperparameters, order_start: Mask) -> Floats:
    """[events]: the sample weight of predicting from each.

    An order's first line has the full weight, and its other lines share half of that.
    """
    lengths = np.diff(log.histories.starts).astype(np.float32)
    weights = recency(log, hparams).astype(np.float32)
    weights *= (lengths**-hparams.length_discount)[log.user]
    if hparams.order_age:
        shares = 0.5 / np.bincount(log.order + 1).clip(1).astype(np.float32)
        weights *= np.where((log.order < 0) | order_start, 1, shares[log.order + 1])
    weights /= weights.mean()
    return weights


def _clock(times: Floats, pause_age: float) -> Floats:
    """[events]: a running total, whose differences within a history are ages."""
    pauses = np.abs(np.diff(times, prepend=times[0]), dtype=np.float32)
    ticks: Floats = np.cumsum(1 + pause_age * np.log1p(pauses / HOUR), dtype=float)
    return ticks


def _spans(starts: Ints, hparams: Hyperparameters) -> Ints:
    """[windows, 3]: start, length and first position. A history's windows overlap by a third."""
    lengths = np.diff(starts)
    stride = hparams.window * 2 // 3 if hparams.ordered else hparams.window
    counts = (-(-(lengths - hparams.window) // stride) + 1).clip(1) * (lengths > 1)
    user = np.repeat(np.arange(len(lengths)), counts)
    end = lengths[user] - stride * earlier_equals(user)
    begin = (end - hparams.window).clip(0)
    earliest = np.where(begin > 0, max(hparams.window - stride, 1), 1)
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


def _inclusion_probabilities(counts: Ints, draws: int) -> Floats:
    """Each item's inclusion probability as a negative: by count^0.75, and `draws` in all."""
    masses = counts**0.75
    if np.count_nonzero(counts) <= draws:
        return (counts > 0).astype(np.float64)
    scale = draws / masses.sum()
    for _ in range(30):
        scale *= draws / np.minimum(masses * scale, 1).sum()
    probabilities: Floats = np.minimum(masses * scale, 1)
    return probabilities


def _relative(log: Interactions, unit: float) -> Floats:
    """The events' weights, each over its history's largest, as the scorer takes them."""
    largest = np.maximum.reduceat(log.weight, log.histories.starts[:-1])
    weights: Floats = log.weight / largest.clip(1, unit)[log.user]
    return weights
