"""List ids. Each is signed, and holds its placement and time, so a click needs no look-up.

In hexadecimal: 8 digits of the placement's id, 12 of milliseconds, 7 random, one that is 1 if the
list explores, and 12 of signature.
"""

from hashlib import blake2b
from hmac import compare_digest
from random import Random

LIFE_DAYS = 7
"""A click counts for a list that was served up to this long before it."""

_random_bits = Random().getrandbits


def make(placement: str, secret: str, time: float, explores: bool = False) -> str:
    number = round(time * 1000) << 32 | _random_bits(28) << 4 | explores
    start = placement + number.to_bytes(10).hex()
    return start + _signature(start, secret)


def placement_of(list_id: str) -> str:
    return list_id[:8]


def explores(list_id: str) -> bool:
    return list_id[27:28] == "1"


def time_of(list_id: str, secret: str) -> float | None:
    """When the list was served, or None if this secret did not sign it."""
    signed = list_id.isascii() and compare_digest(list_id[28:], _signature(list_id[:28], secret))
    return int(list_id[8:20], 16) / 1000 if signed else None


def _signature(text: str, secret: str) -> str:
    return blake2b((secret + text).encode(), digest_size=6).hexdigest()
