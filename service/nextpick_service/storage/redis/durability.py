"""Whether a Redis is set up to keep the writes that it acknowledges."""

from collections.abc import Mapping
from typing import Any

from nextpick.errors import NextpickError

FACTS = {"aof_enabled", "connected_slaves", "maxmemory_policy"}


def check(primaries: Mapping[str, Mapping[str, Any]]) -> list[str]:
    """Raise if a primary can lose its data, or evict it. Return any lesser caveats."""
    faults, caveats = [], []
    for address, facts in primaries.items():
        wrong = {}
        if facts.get("aof_enabled") == facts.get("connected_slaves") == 0:
            wrong["has no append-only file and no replica"] = "appendonly yes appendfsync always"
        if (policy := facts.get("maxmemory_policy", "noeviction")) != "noeviction":
            wrong[f"evicts keys ({policy})"] = "maxmemory-policy noeviction"
        if wrong:
            faults.append(
                f"Redis at {address} {', and '.join(wrong)}, so it can lose events and erasures "
                f"that it has acknowledged. Mend it with:\n  {_command(address, *wrong.values())}"
            )
        elif not facts.keys() >= FACTS:
            caveats.append(
                f"Could not check that Redis at {address} keeps what it acknowledges. It needs an "
                "append-only file or a replica, and the maxmemory-policy noeviction."
            )
        elif facts["aof_enabled"] and facts.get("appendfsync", "always") != "always":
            caveats.append(
                f"A power cut can take the latest writes of Redis at {address}. To keep them: "
                + _command(address, "appendfsync always")
            )
    if faults:
        last = "Put the same in its configuration file, or accept the risk with --volatile-store."
        raise NextpickError("\n".join([*faults, last]))
    return caveats


def _command(address: str, *settings: str) -> str:
    host, _, port = address.rpartition(":")
    where = f"-h {host.strip('[]')} -p {port}" if port.isdigit() else f"-h {address}"
    where = f"-s {address}" if address.startswith("/") else where
    return f"redis-cli {where} CONFIG SET {' '.join(settings)}"
