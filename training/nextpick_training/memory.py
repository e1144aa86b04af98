"""How much memory this process may use, and a clear error when it runs out."""

import errno
import os
import re
import resource
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from nextpick.errors import NextpickError

ADVICE = "Use a more recent part of the log, a smaller --dim, or more memory."
OWN_CGROUPS, CGROUP_ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
ALLOCATION_FAILED = re.compile(
    "can't allocate memory|bad_alloc|Out of Memory Error|can't start new thread|failed to map seg"
)
"""How torch, C++, DuckDB, Python's threads and the dynamic loader say so."""


def limit() -> int:
    """In bytes: the least of the machine's memory, its cgroups' limits and RLIMIT_AS."""
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    limits = physical, resource.getrlimit(resource.RLIMIT_AS)[0], *_cgroup_limits()
    return min(size for size in limits if size != resource.RLIM_INFINITY)


@contextmanager
def shortage_explained() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        refused = isinstance(error, OSError) and error.errno == errno.ENOMEM
        if refused or isinstance(error, MemoryError) or ALLOCATION_FAILED.search(str(error)):
            raise NextpickError(
                f"This needs more than the {limit() / 1e9:.1f} GB of memory that it has. {ADVICE}"
            ) from error
        raise


def _cgroup_limits() -> Iterator[int]:
    """Those of this process's cgroup and of each above it, in version 1 or 2."""
    for line in OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.exists() else ():
        _, controllers, path = line.split(":", 2)
        name, own = "memory.limit_in_bytes" if controllers else "memory.max", Path(path.lstrip("/"))
        for group in (own, *own.parents):
            file = CGROUP_ROOT / controllers / group / name
            if os.access(file, os.R_OK) and (text := file.read_text().strip()).isdigit():
                yield int(text)
