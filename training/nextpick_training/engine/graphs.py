"""CUDA graphs. A step has hundreds of small kernels, which take longer to launch than to run."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

type Step = Callable[[Any], Tensor]
"""A function of a batch, which is a named tuple of tensors. It never waits for the device."""


class Recording(NamedTuple):
    graph: torch.cuda.CUDAGraph
    batch: Any
    """The tensors that the graph reads."""
    result: Tensor


class Replayed:
    """A step that is recorded for each shape of batch, and then replayed with one launch.

    A result lasts until the next call, since all recordings share their memory.
    """

    def __init__(self, step: Step) -> None:
        self._step, self._memory = step, torch.cuda.graph_pool_handle()
        self._recordings: dict[tuple[torch.Size, ...], Recording | None] = {}

    def __call__(self, batch: Any) -> Tensor:
        shapes = tuple(tensor.shape for tensor in batch)
        if shapes not in self._recordings:  # A plain run sets up what a recording may not.
            self._recordings[shapes] = None
            return self._step(batch)
        recording = self._recordings[shapes] = self._recordings[shapes] or self._record(batch)
        for own, given in zip(recording.batch, batch, strict=True):
            own.copy_(given)
        recording.graph.replay()
        return recording.result

    def _record(self, batch: Any) -> Recording:
        graph, own = torch.cuda.CUDAGraph(), batch._make(tensor.clone() for tensor in batch)
        with torch.cuda.graph(graph, self._memory):
            return Recording(graph, own, self._step(own))
