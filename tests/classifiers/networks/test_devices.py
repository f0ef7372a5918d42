import json
import os
import subprocess
import sys

import pytest

from classifiers.networks import devices
from classifiers.networks.installation import chosen_backend
from classifiers.networks.openvino_graph import cpu_has_bfloat16
from tests.classifiers.networks.forms import write_form


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """A machine with no driver, to which a test adds a driver's command or JAX's CUDA package."""
    for name in ("KERAS_BACKEND", "CUDA_VISIBLE_DEVICES", "TILETRIAL_ENGINE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(devices, "_gpu", lambda: None)
    monkeypatch.setattr(devices, "keras_predicts", devices.keras_predicts.__wrapped__)
    monkeypatch.syspath_prepend(tmp_path)
    return tmp_path


def test_an_unused_gpu_is_named_with_the_way_to_use_it(machine, monkeypatch):
    assert devices.device_line().startswith("Using the CPU, with ")
    assert "GPU" not in devices.device_line()
    (machine / "nvidia-smi").touch(0o755)
    assert "is unused: JAX with CUDA is missing" in devices.device_line()
    assert "make gpu" in devices.device_line()
    assert chosen_backend() == "tensorflow"

    (machine / "jax_cuda12_plugin-1.dist-info").mkdir()
    os.utime(machine, (0, 0))
    assert chosen_backend() == "jax"
    monkeypatch.setenv("KERAS_BACKEND", "tensorflow")
    assert "KERAS_BACKEND asks for TensorFlow" in devices.device_line()
    monkeypatch.delenv("KERAS_BACKEND")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert chosen_backend() == "tensorflow"
    assert "CUDA_VISIBLE_DEVICES hides it" in devices.device_line()


def test_a_gpu_in_use_is_named(machine, monkeypatch):
    monkeypatch.setattr(devices, "_gpu", lambda: "a stand-in")
    assert devices.device_line() == "Using the GPU: a stand-in."
    monkeypatch.setenv("TILETRIAL_ENGINE", "openvino")
    assert devices.device_line().startswith("Using the CPU")
    assert devices.device_line(trains=True) == "Using the GPU: a stand-in."


def test_a_cpu_that_is_capped_below_bfloat16_has_none(monkeypatch):
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", "avx2")
    assert not cpu_has_bfloat16()


def test_jax_is_chosen_over_the_users_keras_file_and_goes_on_without_a_failing_gpu(tmp_path):
    pytest.importorskip("jax")
    theirs = {"backend": "torch", "floatx": "float16", "image_data_format": "channels_first"}
    (tmp_path / "keras.json").write_text(json.dumps(theirs))
    (tmp_path / "nvidia-smi").touch(0o755)
    (tmp_path / "jax_cuda12_plugin-1.dist-info").mkdir()
    script = f"""
import os, sys
sys.path.append({str(tmp_path)!r})
from classifiers.networks.devices import announce_device
announce_device()
announce_device(trains=True)
import keras
layer = keras.layers.Conv2D(1, 1)
print(keras.backend.backend(), layer.dtype, layer.data_format, os.environ["KERAS_BACKEND"])

import numpy as np
from classifiers.networks import encoders, engines
tiles = np.random.default_rng(0).integers(0, 256, (40, 32, 32, 3), np.uint8)
folder = {write_form(tmp_path / "virchow2", "virchow2")!r}
tiny = encoders.pooled_encoder(encoders.Network(model=folder, size=42, stages="published"))
exact = [*engines.Engine(tiny, 2).features(tiles)]
engines.keras_predicts = lambda: True
print(np.allclose([*engines.Engine(tiny, 2, "float16").features(tiles)], exact, 0.02, 0.02))
"""
    changes = {"KERAS_HOME": tmp_path, "PATH": tmp_path, "KERAS_BACKEND": "torch"}
    environment = os.environ | changes | {"JAX_PLATFORMS": "absent", "CUDA_VISIBLE_DEVICES": "0"}
    command = [sys.executable, "-c", script]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.stdout.split() == ["jax", "float32", "channels_last", "torch", "True"], done.stderr
    [said] = done.stderr.splitlines()
    assert "The NVIDIA GPU is unused: JAX cannot start it (Unable to init" in said
    assert json.loads((tmp_path / "keras.json").read_text()) == theirs
