"""Text columns that are read straight from mapped arrays, so that workers share them."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from zlib import crc32

import numpy as np

from nextpick.arrays import Arrays, offsets, stable_order


def pack_bytes(encoded: Sequence[bytes]) -> Arrays:
    """The arrays of `Strings`, from UTF-8."""
    lengths = np.fromiter(map(len, encoded), np.int64, len(encoded))
    return {"text": np.frombuffer(b"".join(encoded), np.uint8), "starts": offsets(lengths)}


class Strings:
    """Row `i` is the UTF-8 text in `text[starts[i]:starts[i + 1]]`."""

    def __init__(self, arrays: Arrays) -> None:
        self._text = arrays["text"].data
        self._starts = arrays["starts"].data

    @staticmethod
    def pack(strings: Iterable[str]) -> Arrays:
        return pack_bytes(list(map(str.encode, strings)))

    def __len__(self) -> int:
        return len(self._starts) - 1

    def __getitem__(self, row: int) -> str:
        return str(self._text[self._starts[row] : self._starts[row + 1]], "utf-8")

    def __iter__(self) -> Iterator[str]:
        return (self[row] for row in range(len(self)))


class Keys(Strings):
    """Distinct strings with a hash table from text to row.

    The rows whose CRC-32 falls in bucket `b` are `rows[buckets[b]:buckets[b + 1]]`.
    """

    def __init__(self, arrays: Arrays) -> None:
        super().__init__(arrays)
        self._buckets = arrays["buckets"].data
        self._rows = arrays["rows"].data

    @staticmethod
    def pack(strings: Iterable[str]) -> Arrays:
        encoded = list(map(str.encode, strings))
        size = len(encoded) + 1
        bucket = np.fromiter(map(crc32, encoded), np.int64) % size
        return {
            **pack_bytes(encoded),
            "buckets": offsets(np.bincount(bucket, minlength=size)),
            "rows": stable_order(bucket).astype(np.int32),
        }

    def find(self, string: str) -> int:
        """The row of `string`, or -1."""
        wanted = string.encode()
        bucket = crc32(wanted) % (len(self._buckets) - 1)
        for row in self._rows[self._buckets[bucket] : self._buckets[bucket + 1]]:
            if self._text[self._starts[row] : self._starts[row + 1]] == wanted:
                return row
        return -1

    def starting(self, prefix: str) -> tuple[int, int]:
        """The range of rows that start with `prefix`, if the strings are sorted."""
        return bisect_left(self, prefix), bisect_left(self, prefix + "\U0010ffff")
