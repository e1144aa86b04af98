"""Compiling a kernel does not depend on its cache."""

import numba

from nextpick.kernels import Kernel


def doubled(number: int) -> int:
    return 2 * number


def test_a_damaged_cache_is_passed_over(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    assert Kernel(doubled)(2) == 4
    [index] = tmp_path.rglob("*.nbi")
    index.write_bytes(b"")
    assert Kernel(doubled)(3) == 6
