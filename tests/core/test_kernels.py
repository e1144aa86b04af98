"""Compiling kernels, and the functions that they share."""

import numba
import numpy as np
import pytest

from nextpick.kernels import Kernel, log


def doubled(number: int) -> int:
    return 2 * number


def test_a_damaged_cache_is_passed_over(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    assert Kernel(doubled)(2) == 4
    [index] = tmp_path.rglob("*.nbi")
    index.write_bytes(b"")
    assert Kernel(doubled)(3) == 6


def logarithm(number: float) -> float:
    return log(number)


def test_the_logarithm_is_exact_to_a_float32(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    kernel = Kernel(logarithm)
    numbers = np.exp(np.random.default_rng(0).uniform(-80, 80, 2000)).astype(np.float32).tolist()
    assert list(map(kernel, numbers)) == pytest.approx(np.log(numbers), rel=3e-7, abs=3e-7)
    assert kernel(1.0) == 0
