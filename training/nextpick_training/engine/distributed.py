"""Data-parallel training in the processes that torchrun starts."""

import os
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Self, TypeVar

import torch
from torch import distributed, nn

from nextpick.errors import NextpickError

T = TypeVar("T")

LOST_PROCESS = (
    "Another training process stopped, so nothing was published. "
    "Run the same command again to resume."
)


class ProcessGroup:
    """This process alone or, inside a `with` block, all that torchrun started.

    Every process holds the whole log and network, and takes its share of the batches.
    """

    def __init__(self, device: torch.device) -> None:
        self.device, self.rank, self.size, self.joined = device, 0, 1, False
        if device.type == "cuda":
            torch.cuda.set_device(device)

    def __enter__(self) -> Self:
        if "TORCHELASTIC_RUN_ID" in os.environ or int(os.environ.get("WORLD_SIZE", 1)) > 1:
            distributed.init_process_group("nccl" if self.device.type == "cuda" else "gloo")
            self.rank, self.size = distributed.get_rank(), distributed.get_world_size()
            self.joined = True
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        """A failing process just leaves: under NCCL, a tidy end would wait for all the others."""
        if not self.joined:
            return
        if error is None:
            distributed.destroy_process_group()
        elif isinstance(error, distributed.DistError) or (
            isinstance(error, RuntimeError) and "gloo" in str(error).lower()  # It has no class.
        ):
            raise NextpickError(LOST_PROCESS) from error

    @property
    def leader(self) -> bool:
        """Whether this is the one process that reads, reports, saves checkpoints and publishes."""
        return self.rank == 0

    def wrap(self, network: nn.Module) -> nn.Module:
        """The network, with its gradients averaged over the group."""
        if not self.joined:
            return network
        return nn.parallel.DistributedDataParallel(network, forward_sync_buffers=False)

    def shard(self, batches: Iterator[T]) -> Iterator[T]:
        """One batch of each round. In a short last round, some processes take the same one."""
        while dealt := list(islice(batches, self.size)):
            yield dealt[self.rank % len(dealt)]

    def broadcast(self, value: T) -> T:
        """The leader's value."""
        values = [value]
        if self.joined:
            distributed.broadcast_object_list(values)
        return value if self.leader else values[0]

    def from_leader(self, work: Callable[[], T]) -> T:
        """Call `work` in the leader alone. Every process gets its result, or its error."""
        result: list[T] | Exception = []
        try:
            if self.leader:
                result = [work()]
        except (NextpickError, OSError) as error:
            result = error
        if isinstance(result := self.broadcast(result), Exception):
            raise result
        return result[0]
