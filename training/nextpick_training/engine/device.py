"""Where training runs, and in what precision."""

import os

import torch

from nextpick.errors import NextpickError

OUT_OF_MEMORY = (
    "The GPU ran out of memory, so nothing was published. "
    "Lower --batch-size or --dim, or train with --device cpu."
)


def choose_device(name: str) -> torch.device:
    """The device for a `--device` value. Under torchrun, each process takes a GPU of its own."""
    gpus = torch.cuda.device_count()
    if name == "cpu" or (name == "auto" and not gpus):
        return torch.device("cpu")
    if not gpus:
        cause = "none was found" if torch.version.cuda else "this PyTorch is a CPU-only build"
        raise NextpickError(f"--device cuda needs an NVIDIA GPU, but {cause}. Use --device cpu.")
    index = int(os.environ.get("LOCAL_RANK", 0))
    if index >= gpus:
        raise NextpickError(f"There are more processes than GPUs. Use --nproc-per-node {gpus}.")
    return torch.device("cuda", index)


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware multiplies bfloat16 matrices itself. Emulating that is slow."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    features = torch.cpu.get_capabilities()
    return bool(features.get("avx512_bf16") or features.get("amx_bf16"))
