"""Keras, on the backend that suits this machine, whatever ~/.keras says."""

import os
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

from classifiers.networks.environment import temporarily
from classifiers.networks.installation import chosen_backend

# Left to itself, JAX takes three quarters of the GPU's memory, and a second process finds none.
_PREALLOCATE = "XLA_PYTHON_CLIENT_PREALLOCATE"


@contextmanager
def _silenced() -> Iterator[None]:
    # These lines come from C++ before its logging is set up, so no log level reaches them.
    terminal = os.dup(2)
    with Path(os.devnull).open("w") as nowhere:
        os.dup2(nowhere.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(terminal, 2)
        os.close(terminal)


# A program that has loaded Keras already has made its own choices.
_ours = "keras" not in sys.modules
_memory = {_PREALLOCATE: os.environ.get(_PREALLOCATE, "false")}
with _silenced(), temporarily(KERAS_BACKEND=chosen_backend(), **_memory):
    import keras

    if _ours:
        keras.config.set_floatx("float32")
        keras.config.set_dtype_policy("float32")
        keras.config.set_epsilon(1e-7)
        keras.config.set_image_data_format("channels_last")
        if keras.backend.backend() == "jax":
            keras.distribution.list_devices()


def on_gpu() -> bool:
    return any(device.startswith("gpu") for device in keras.distribution.list_devices())


def gpu_name() -> str | None:
    """The GPU that Keras computes on, if any."""
    if not on_gpu():
        return None
    if keras.backend.backend() != "jax":
        return f"the first that {keras.backend.backend()} finds"
    import jax

    return f"{jax.devices()[0].device_kind}, through JAX"


def whole_float32() -> AbstractContextManager[object]:
    """On recent GPUs, JAX otherwise multiplies float32 matrices to three digits."""
    if keras.backend.backend() != "jax":
        return nullcontext()
    import jax

    return jax.default_matmul_precision("highest")
