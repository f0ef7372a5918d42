"""Keras, on the backend that suits this machine, whatever ~/.keras says."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path

import numpy as np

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


def _start_jax() -> str:
    """Why JAX failed on the GPU and took the CPU, if it did. Left to itself, it would crash."""
    import jax

    try:
        jax.devices()
    except (AssertionError, RuntimeError) as error:
        jax.config.update("jax_platforms", "cpu")
        return str(error).partition(" (")[0][:300]
    return ""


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
    jax_failure = _start_jax() if keras.backend.backend() == "jax" else ""
    # On any backend, Keras loads it sooner or later, and its lines would then reach the user.
    with suppress(ImportError):
        import tensorflow  # noqa: F401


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


def predictor(model: keras.Model, batch: int) -> Callable[[np.ndarray], list[np.ndarray]]:
    """A model's outputs for batches of one size, as a function that threads may share."""
    if keras.backend.backend() != "jax":
        one_at_a_time = threading.Lock()

        def in_turn(images: np.ndarray) -> list[np.ndarray]:
            with one_at_a_time:
                return keras.tree.flatten(model.predict_on_batch(images))

        return in_turn
    import jax

    # With no state to guard, each thread queues its batch, and the GPU need not wait for Python.
    parts = model.trainable_variables, model.non_trainable_variables
    weights = [[variable.value for variable in part] for part in parts]
    shape = jax.ShapeDtypeStruct((batch, *model.inputs[0].shape[1:]), np.uint8)
    with whole_float32():
        traced = jax.jit(lambda weights, images: model.stateless_call(*weights, images)[0])
        compiled = traced.lower(weights, shape).compile()
    return lambda images: [*map(np.array, keras.tree.flatten(compiled(weights, images)))]
