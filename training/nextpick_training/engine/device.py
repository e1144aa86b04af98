"""Where training runs, and in what precision."""

import os
import re
import sys
import warnings

import torch

from nextpick.errors import NextpickError

CPU = torch.device("cpu")
OUT_OF_MEMORY = (
    "The GPU ran out of memory, so nothing was published. "
    "Lower --batch-size or --dim, or train with --device cpu."
)


def choose_device(name: str) -> torch.device:
    """The device for a `--device` value. Under torchrun, each process takes a GPU of its own."""
    if name == "cpu" or (not (gpus := torch.cuda.device_count()) and name == "auto"):
        return CPU
    if not gpus:
        cause = "none was found" if torch.version.cuda else "this PyTorch is a CPU-only build"
        raise NextpickError(f"--device cuda needs an NVIDIA GPU, but {cause}. Use --device cpu.")
    gpu = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
    if gpu.index >= gpus:
        raise NextpickError(f"There are more processes than GPUs. Use --nproc-per-node {gpus}.")
    try:
        # Only running a kernel shows that the driver and the card suit this PyTorch.
        with warnings.catch_warnings(action="ignore"):
            torch.ones(1, device=gpu).add(1).item()
    except Exception as error:
        why = "PyTorch cannot use the GPU: " + re.split(r"\.\s|\n", str(error).strip())[0]
        if name == "cuda":
            raise NextpickError(
                f"{why}. Install a driver and a PyTorch that suit it, or use --device cpu."
            ) from error
        print(f"Training on the CPU, because {why}.", file=sys.stderr)
        return CPU
    return gpu


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware multiplies bfloat16 matrices itself. Emulating that is slow."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    features = torch.cpu.get_capabilities()
    return bool(features.get("avx512_bf16") or features.get("amx_bf16"))
