"""The files in saved-by-torch are PyTorch 2.14's, of the tensors and the network described here."""

import io
import pickle
import shutil
import zipfile
from contextlib import suppress
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.numpy import save_file

import classifiers
from benchmarks.models.seeded_weights import seeded_tile
from classifiers.networks.architectures import Encoder
from classifiers.networks.encoders import published_encoder, weights_digest
from classifiers.networks.engines import Engine
from classifiers.networks.weights.folder import read_weights
from classifiers.networks.weights.inert_pickle import read_pickle
from classifiers.networks.weights.torch_file import MAX_PICKLE_BYTES, mapped_torch_file
from tests.classifiers.samples import FROZEN, QUICK, probabilities, read
from tiletrial_core.errors import InputError

SAVED = Path(__file__).with_name("saved-by-torch")
BASE = np.arange(24, dtype=np.float32).reshape(4, 6)
TENSORS = {
    "whole": BASE,
    "turned": BASE.T,
    "part": BASE[1:3, 2:5],
    "half": BASE.astype(np.float16),
    "brain": BASE.astype(ml_dtypes.bfloat16),
    "count": np.array(7),
    "learnt": BASE + 1,
}
with zipfile.ZipFile(SAVED / "zip.bin") as archive:
    ENTRIES = {name: archive.read(name) for name in archive.namelist()}
TABLE = ENTRIES["zip/data.pkl"]


def with_table(folder, table, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(folder / "pytorch_model.bin", "w", compression) as archive:
        for name, content in (ENTRIES | {"zip/data.pkl": table}).items():
            archive.writestr(name, content)
    return folder / "pytorch_model.bin"


@pytest.mark.parametrize("file", ["zip.bin", "old.bin", "wrapped.bin", "model.safetensors"])
def test_tensors_are_read_as_they_were_saved(file, tmp_path):
    if file.endswith(".bin"):
        shutil.copy(SAVED / file, tmp_path / "pytorch_model.bin")
    else:
        save_file({name: x.copy() for name, x in TENSORS.items()}, tmp_path / file)
    weights = read_weights(tmp_path)
    assert {name: x.tolist() for name, x in weights.items()} == {
        name: x.tolist() for name, x in TENSORS.items()
    }
    assert {x.dtype.name for x in weights.values()} == {"float32"}


@pytest.mark.parametrize("protocol", [0, 2, 5])
def test_a_pickle_that_asks_for_a_call_gets_none(tmp_path, protocol):
    class Touches:
        def __reduce__(self):
            return Path.touch, (tmp_path / "touched",)

    content = pickle.dumps({"weight": Touches()}, protocol)
    for write in (with_table, lambda folder, x: (folder / "pytorch_model.bin").write_bytes(x)):
        write(tmp_path, content)
        with pytest.raises(InputError, match=r"pytorch_model\.bin: cannot read the weights"):
            read_weights(tmp_path)
    assert not (tmp_path / "touched").exists()


SHAPE, STRIDES, MILLION = b"K\x04K\x06\x86", b"K\x06K\x01\x86", b"J\x40\x42\x0f\x00"


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (TABLE.replace(SHAPE, b"K\x05K\x06\x86", 1), "reaches past"),
        (TABLE.replace(SHAPE, 2 * MILLION + b"\x86", 1), "more numbers than the file holds"),
        (TABLE.replace(STRIDES, b"J\xff\xff\xff\xffK\x01\x86", 1), "'whole' is not a plain"),
        (b"\x80\x02}N" + b"\x85" * 100_000 + b"Ns.", "no table of tensors"),
        (b"\x80\x02Nr\xff\xff\xff\xff.", "no table of tensors"),
        (b"N" * MAX_PICKLE_BYTES + b".", "over 4 MB"),
    ],
    ids=["long", "vast", "backwards", "nested", "far memo", "large"],
)
def test_limits_hold(tmp_path, table, message):
    with pytest.raises(ValueError, match=message):
        mapped_torch_file(with_table(tmp_path, table))


def test_long_text_is_cut_short_so_that_using_it_again_and_again_costs_nothing():
    assert read_pickle(io.BytesIO(pickle.dumps(["a" * 10_000], 2))) == ["a" * 500]


def test_a_file_that_would_have_to_be_unpacked_is_refused(tmp_path):
    with pytest.raises(ValueError, match="compressed"):
        mapped_torch_file(with_table(tmp_path, TABLE, zipfile.ZIP_DEFLATED))


@settings(max_examples=200, deadline=None, derandomize=True)
@given(
    st.sampled_from(["zip.bin", "old.bin", "wrapped.bin"]),
    st.lists(st.tuples(st.integers(0, 3000), st.integers(0, 255)), min_size=1, max_size=4),
    st.none() | st.integers(0, 3000),
)
def test_a_changed_file_is_read_within_its_bounds_or_refused(tmp_path_factory, file, edits, end):
    content = bytearray((SAVED / file).read_bytes())
    for place, value in edits:
        content[place % len(content)] = value
    (path := tmp_path_factory.getbasetemp() / "changed.bin").write_bytes(content[:end])
    with suppress(ValueError):
        tensors = mapped_torch_file(path).values()
        assert sum(len(x.tobytes()) for x in tensors) <= 4 * len(content)


TILE = seeded_tile(32)
STATED = "mean = [0.7, 0.5, 0.6]\nstd = [0.2, 0.3, 0.4]\nsize = 32\nmpp = 1\n"
VECTOR = STATED + 'output = "vector"\n'


def tokens_by_hand(tile):
    """patches.onnx and apart.onnx: a convolution of 8 px patches, and tanh."""
    patches = ((tile / 255 - [0.7, 0.5, 0.6]) / [0.2, 0.3, 0.4]).reshape(4, 8, 4, 8, 3)
    kernel = np.sin(np.arange(768)).reshape(4, 3, 8, 8) / 8
    return np.tanh(np.einsum("aybxc,ocyx->abo", patches, kernel) + np.arange(4) / 10).reshape(16, 4)


def onnx_file(folder, stated, name="patches"):
    shutil.copytree(SAVED, folder / "encoder", dirs_exist_ok=True)
    if stated:
        (folder / f"encoder/{name}.toml").write_text(stated)
    return str(folder / f"encoder/{name}.onnx")


def test_an_onnx_file_is_normalised_and_pooled_as_stated(tmp_path):
    found = published_encoder(onnx_file(tmp_path, VECTOR))
    assert (found.name, found.tile_size, found.mpp) == ("patches", 32, 1)
    [by_view] = next(Engine(found.encoder, views=2).outputs([TILE]))
    views = [tokens_by_hand(tile).mean(axis=0) for tile in (TILE, TILE.swapaxes(0, 1))]
    assert by_view == pytest.approx(np.array(views), abs=1e-5)

    pooled = STATED + 'output = "tokens"\npooling = ["token", "mean"]\ntokens = 3'
    other, tokens = published_encoder(onnx_file(tmp_path, pooled)).encoder, tokens_by_hand(TILE)
    expected = [*tokens[0], *tokens[3:].mean(axis=0)]
    assert next(Engine(other, views=1).features([TILE])) == pytest.approx(expected, abs=1e-5)
    again = published_encoder(onnx_file(tmp_path, VECTOR)).encoder
    assert weights_digest(again) == weights_digest(found.encoder) != weights_digest(other)


@pytest.mark.parametrize(
    ("stated", "message"),
    [
        ("", r"State mean, std, size, mpp in .*patches\.toml"),
        (STATED.replace("mpp = 1", ""), "State mpp in"),
        (STATED, "which 'output' is the embedding: tokens, vector"),
        (STATED + 'output = "tokens"', "16 tokens. State their 'pooling'"),
        (VECTOR + 'pooling = ["token"]', "one vector already"),
        (VECTOR.replace("32", "64"), "on images of 64 px"),
        (VECTOR.replace("0.7", "178"), "'mean.1'"),
    ],
)
def test_nothing_about_an_onnx_file_is_guessed(tmp_path, stated, message):
    with pytest.raises(InputError, match=message):
        published_encoder(onnx_file(tmp_path, stated))


def test_an_onnx_file_says_that_it_leaves_a_gpu_unused(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("classifiers.networks.devices.keras_predicts", lambda: True)
    Engine(published_encoder(onnx_file(tmp_path, VECTOR)).encoder, views=1)
    assert "The GPU is unused" in capsys.readouterr().err


def test_an_onnx_file_reads_nothing_outside_its_folder(tmp_path):
    path = Path(onnx_file(tmp_path, VECTOR, "apart"))
    shutil.move(path.with_suffix(".data"), tmp_path / "outside")
    reaching = path.read_bytes().replace(b"apart.data", b"../outside")
    for content, message in ((reaching, "cannot use .*outside"), (b"not ONNX", "cannot use")):
        path.write_bytes(content)
        with pytest.raises(InputError, match=message):
            published_encoder(str(path))


def test_a_model_trained_on_an_onnx_file_needs_it_no_longer(cases, tmp_path):
    network = {"model": onnx_file(tmp_path, VECTOR, "apart"), "stages": "auto"}
    with pytest.raises(InputError, match="cannot be fine-tuned"):
        classifiers.train(cases, tmp_path / "tuned", QUICK.changed(network=network))
    result = classifiers.train(cases, tmp_path / "model", FROZEN.changed(network=network), folds=1)
    shutil.rmtree(tmp_path / "encoder")
    scores = read(classifiers.predict(result.folder, cases, tmp_path / "out").scores)
    called = np.array(result.classes)[probabilities(scores).argmax(axis=1)]
    assert np.mean(called == read(cases)["label"]) > 0.9

    encoder = classifiers.load_model(result.folder).encoder
    swapped = encoder.weights | {"graph": np.fromfile(SAVED / "apart.onnx", np.uint8)}
    with pytest.raises(InputError, match="encoder is damaged"):
        Engine(Encoder(encoder.layout, swapped), views=1)
