"""What is installed for a GPU, found out without loading any of it."""

import os
import shutil
from importlib.metadata import distributions


def chosen_backend() -> str:
    """TensorFlow trains faster on a CPU. JAX reaches a GPU, and shares no files with it."""
    if (asked := os.environ.get("KERAS_BACKEND", "")) in ("tensorflow", "jax"):
        return asked
    return "jax" if has_nvidia_driver() and has_cuda_jax() and not gpu_is_hidden() else "tensorflow"


def gpu_is_hidden() -> bool:
    return os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")


def has_nvidia_driver() -> bool:
    return bool(shutil.which("nvidia-smi"))


def has_cuda_jax() -> bool:
    return any(any(distributions(name=f"jax-cuda{number}-plugin")) for number in (12, 13))
