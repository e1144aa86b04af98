"""The processes that torchrun starts. Without torchrun, the team is one process."""

import os
from collections.abc import Iterator
from itertools import islice
from typing import TypeVar

import torch
from torch import distributed, nn

T = TypeVar("T")

LOST_PROCESS = (
    "Another training process stopped, so nothing was published. "
    "Run the same command again to resume."
)


class Team:
    """Every process holds the whole log and network, and takes its share of the batches."""

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.rank = int(os.environ.get("RANK", 0))
        self.size = int(os.environ.get("WORLD_SIZE", 1))

    def join(self) -> None:
        if self.device.type == "cuda":
            torch.cuda.set_device(self.device)
        if self.size > 1:
            distributed.init_process_group("nccl" if self.device.type == "cuda" else "gloo")

    def leave(self) -> None:
        if self.size > 1:
            distributed.destroy_process_group()

    def wrap(self, network: nn.Module) -> nn.Module:
        """The network, with its gradients averaged over the team."""
        if self.size == 1:
            return network
        return nn.parallel.DistributedDataParallel(network, forward_sync_buffers=False)

    def share(self, batches: Iterator[T]) -> Iterator[T]:
        """One batch of each round. In a short last round, some processes take the same one."""
        while dealt := list(islice(batches, self.size)):
            yield dealt[self.rank % len(dealt)]

    def agree(self, value: T) -> T:
        """The first process's value, so that all take the same turns."""
        values = [value]
        if self.size > 1:
            distributed.broadcast_object_list(values)
        return values[0]

    def lost_a_process(self, error: BaseException | None) -> bool:
        """Whether `error` means that. Gloo has no exception class of its own."""
        by_gloo = isinstance(error, RuntimeError) and "gloo" in str(error).lower()
        return self.size > 1 and (by_gloo or isinstance(error, distributed.DistError))
