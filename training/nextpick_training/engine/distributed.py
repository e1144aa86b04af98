"""Data-parallel training in the processes that torchrun starts."""

import os
from collections.abc import Iterator
from datetime import timedelta
from itertools import islice
from pathlib import Path
from typing import Any, Self, TypeVar

import torch
from torch import distributed, nn

from nextpick.disk import scratch_folder
from nextpick.errors import NextpickError

T = TypeVar("T")

LOST_PROCESS = (
    "Another training process stopped, so nothing was published. Its own output says why. "
    "Run the same command again to resume."
)
PATIENCE = timedelta(days=1)
"""How long the others wait while the leader reads, or does anything else alone."""


class ProcessGroup:
    """This process alone or, inside a `with` block, all that torchrun started.

    Only the leader has the log. It hands each network to the others, with its training data, and
    every process takes its share of the batches.
    """

    def __init__(self, device: torch.device) -> None:
        self.device, self.rank, self.size, self.joined = device, 0, 1, False
        if device.type == "cuda":
            torch.cuda.set_device(device)

    def __enter__(self) -> Self:
        if "TORCHELASTIC_RUN_ID" in os.environ or int(os.environ.get("WORLD_SIZE", 1)) > 1:
            distributed.init_process_group(
                "nccl" if self.device.type == "cuda" else "gloo", timeout=PATIENCE
            )
            self.rank, self.size = distributed.get_rank(), distributed.get_world_size()
            self.joined = True
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        """A failing process just leaves: under NCCL, a tidy end would wait for all the others."""
        if not self.joined:
            return
        if error is None:
            if self.leader:
                self.broadcast(None)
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
        return nn.parallel.DistributedDataParallel(
            network, init_sync=False, forward_sync_buffers=False
        )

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

    def hand_out(self, network: nn.Module, *details: object) -> None:
        """Send the others a task. On one machine, all then map one copy of the network's data."""
        if not self.joined:
            return
        if int(os.environ.get("LOCAL_WORLD_SIZE", 1)) < self.size:
            self.broadcast((network.cpu(), *details))
            return
        with scratch_folder() as folder:
            torch.save(network, path := folder / "network.pt")
            self.broadcast((path, *details))
            mapped = self._mapped(path)
        for own, shared in zip(network.buffers(), mapped.buffers(), strict=True):
            own.data = shared.to(own.device)

    def tasks(self) -> Iterator[tuple[Any, ...]]:
        """What the leader hands out, until it is done."""
        while task := self.broadcast(tuple[Any, ...]()):
            yield (self._mapped(task[0]), *task[1:]) if isinstance(task[0], Path) else task

    def _mapped(self, path: Path) -> nn.Module:
        network: nn.Module = torch.load(path, "cpu", weights_only=False, mmap=True)
        distributed.barrier()
        return network
