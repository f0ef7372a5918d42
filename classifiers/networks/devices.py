"""Which processor the networks run on, and telling the user so."""

import os
import shutil
from functools import cache

from classifiers.networks.installation import (
    chosen_backend,
    gpu_is_hidden,
    has_cuda_jax,
    has_nvidia_driver,
)
from tiletrial_core.executor import cores
from tiletrial_core.progress import note


@cache
def keras_predicts() -> bool:
    """Whether there is a GPU that Keras can use. Without a driver, Keras is not even loaded."""
    if chosen := os.environ.get("TILETRIAL_ENGINE"):
        return chosen.lower() == "keras"
    return _gpu() is not None


def announce_device(trains: bool = False) -> None:
    """Say what will score images, or with `trains` what will run gradient descent."""
    _say_once(device_line(trains))


def announce_onnx() -> None:
    if keras_predicts():
        _say_once("The GPU is unused for this encoder: an ONNX file runs on the CPU.")


def device_line(trains: bool = False) -> str:
    if (trains or keras_predicts()) and (name := _gpu()):
        return f"Using the GPU: {name}."
    count = cores()
    line = f"Using the CPU, with {count} core{'s' * (count > 1)}."
    return f"{line} The NVIDIA GPU is unused: {_why_unused()}." if has_nvidia_driver() else line


@cache
def _say_once(line: str) -> None:
    note(line)


def _gpu() -> str | None:
    if gpu_is_hidden() or not (has_nvidia_driver() or shutil.which("rocm-smi")):
        return None
    from classifiers.networks.backend import gpu_name

    return gpu_name()


def _why_unused() -> str:
    if gpu_is_hidden():
        return "CUDA_VISIBLE_DEVICES hides it; unset that"
    if not has_cuda_jax():
        return (
            "JAX with CUDA is missing. In tiletrial's source, run make gpu or pip install '.[gpu]'"
        )
    if chosen_backend() != "jax":
        return "KERAS_BACKEND asks for TensorFlow; unset it"
    if _gpu():
        return "TILETRIAL_ENGINE asks for OpenVINO; unset it"
    from classifiers.networks.backend import jax_failure, keras

    if keras.backend.backend() != "jax":
        return "Keras was imported before us, without JAX; set KERAS_BACKEND=jax first"
    return (
        f"JAX cannot start it{jax_failure and f' ({jax_failure})'}. Check that `nvidia-smi` shows "
        "free memory and a driver from 525 on, and that JAX_PLATFORMS and LD_LIBRARY_PATH are unset"
    )
