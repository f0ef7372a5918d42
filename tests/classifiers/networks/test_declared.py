import json
import shutil
from hashlib import sha1
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import numpy as np
import pytest
from huggingface_hub import constants
from safetensors.numpy import save_file

import classifiers
from benchmarks.models.seeded_weights import seeded_tile
from classifiers.images.samples import squared
from classifiers.networks.backend import keras
from classifiers.networks.declared import DECLARED, declared
from classifiers.networks.encoders import pooled_encoder, published_encoder, weights_digest
from classifiers.networks.engines import Engine
from classifiers.networks.keras_graph import KerasGraph
from classifiers.recipes.recipe import Network
from tests.classifiers.networks.forms import FORMS, write_form
from tests.classifiers.samples import FROZEN
from tiletrial_core.errors import InputError, TiletrialError

TILE = seeded_tile(256)


def embedding(encoder):
    return next(Engine(encoder, views=1, threads=1).features([TILE]))


def published(name):
    return pytest.approx(FORMS[name]["embedding"], abs=1e-4)


@pytest.mark.parametrize("name", [each.name for each in DECLARED if each.form])
def test_each_form_gives_its_published_embedding_in_both_engines(name, tmp_path):
    found = published_encoder(write_form(tmp_path / name, name))
    encoder, layout = found.encoder, found.encoder.layout
    assert (found.name, found.mpp) == (name, 0.5)
    assert found.tile_size == (256 if name in ("uni", "uni2-h", "gigapath") else 224)
    assert embedding(encoder) == published(name)
    graph = KerasGraph(encoder, with_maps=False)
    pixels = squared(TILE, layout.size, layout.resampling)[None]
    assert np.asarray(keras.Model(graph.input, graph.features)(pixels))[0] == published(name)


def test_the_class_token_is_the_same_when_the_patches_are_wanted_too(tmp_path):
    encoder = published_encoder(write_form(tmp_path / "UNI2-h", "uni2-h")).encoder
    [token], [patches] = next(Engine(encoder, 1, with_maps=True).outputs([TILE]))
    assert token == published("uni2-h")
    assert patches.shape == (256, 24)


def test_heads_that_no_configuration_states_are_declared_for_the_real_width_only(tmp_path):
    folder = write_form(tmp_path / "uni2-h", "uni2-h", model_args={})
    with pytest.raises(InputError, match="states no num_heads"):
        published_encoder(folder)
    wide = {24: 1536, 72: 3 * 1536}
    weights = {
        key: np.zeros([wide.get(n, n) for n in shape], np.float16)
        for key, shape in FORMS["uni2-h"]["shapes"].items()
        if not key.startswith("blocks.1")
    }
    save_file(weights, Path(folder, "model.safetensors"))
    Path(folder, "config.json").unlink()
    assert published_encoder(folder).encoder.layout.heads == 24


def test_a_folder_is_known_by_its_tag_or_by_what_is_stated_and_never_guessed(tmp_path):
    tagged = write_form(tmp_path / "a", "virchow2", 3, pretrained_cfg={"tag": "virchow_v2"})
    assert embedding(published_encoder(tagged).encoder) == published("virchow2")

    normalised = {"mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]}
    unknown = write_form(tmp_path / "b", "virchow2", global_pool="", pretrained_cfg=normalised)
    with pytest.raises(InputError, match=r"which of its tokens.*encoder\.toml"):
        published_encoder(unknown)
    for stated in ('like = "Virchow2"', 'pooling = ["token", "mean"]\nresampling = "bicubic"'):
        Path(unknown, "encoder.toml").write_text(stated)
        assert embedding(published_encoder(unknown).encoder) == published("virchow2")
    Path(unknown, "encoder.toml").write_text('like = "virchow3"')
    with pytest.raises(InputError, match="write one of uni, "):
        published_encoder(unknown)

    with pytest.raises(InputError, match="how its images are normalised"):
        published_encoder(write_form(tmp_path / "uni", "gigapath"))
    with pytest.raises(InputError, match="sets auto_map"):
        published_encoder(write_form(tmp_path / "c", "hibou-l"))


def test_names_are_those_of_the_hub_and_of_other_tools():
    names = ("UNI", "mahmoodlab/uni", "uni_v2", "hoptimus1", "prov-gigapath", "hibou_l")
    expected = ["uni", "uni", "uni2-h", "h-optimus-1", "gigapath", "hibou-l"]
    assert [declared(name).name for name in names] == expected
    assert [declared(name) for name in ("someone/uni", "./uni", "phikon/v2")] == [None] * 3


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("model-2-of-2.safetensors", None, "2-of-2.safetensors, a shard .* is missing"),
        ("model-2-of-2.safetensors", "version https://git-lfs.github.com", "git lfs pull"),
        ("model-2-of-2.safetensors", "", "cannot read the weights"),
        ("model.safetensors.index.json", '{"weight_map": {"a": "../x.bin"}}', "files beside it"),
        ("model.safetensors.index.json", None, "holds no weights"),
        ("config.json", "[1", "config.json is damaged"),
        ("config.json", '{"model_type": "vit", "size": [[]]}', "odd value"),
    ],
)
def test_a_damaged_folder_is_explained(tmp_path, file, content, message):
    folder = write_form(tmp_path / "phikon", "phikon", shards=2)
    Path(folder, file).unlink() if content is None else Path(folder, file).write_text(content)
    with pytest.raises(InputError, match=message):
        published_encoder(folder)


def test_a_recipe_takes_the_published_embedding_only_of_an_encoder_made_for_slides(tmp_path):
    folder = write_form(tmp_path / "gigapath", "gigapath")
    automatic = pooled_encoder(Network(model=folder, stages="auto", pooling=("mean", "spread")))
    assert weights_digest(automatic) == weights_digest(published_encoder(folder).encoder)
    assert pooled_encoder(Network(model=folder, stages="early")).layout.stages == (1, 2)
    assert pooled_encoder(Network(model="tiny", stages="auto")).layout.stages == (1, 2)
    with pytest.raises(InputError, match="no class token"):
        pooled_encoder(Network(model="tiny", pooling=("token",)))


def test_a_trained_model_keeps_the_whole_encoder(cases, tmp_path):
    folder = write_form(tmp_path / "gigapath", "gigapath")
    recipe = FROZEN.changed(network={"model": folder, "stages": "auto", "size": 224, "views": 1})
    result = classifiers.train(cases, tmp_path / "model", recipe, folds=1, explain=True)
    shutil.rmtree(folder)
    assert result.metrics["auc"].estimate > 0.9
    assert embedding(classifiers.load_model(result.folder).encoder) == published("gigapath")


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A hub on this machine. It lists any repository in `tmp_path`, and gates those of paige-ai."""
    sent = []

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            words = self.path.partition("?")[0].removeprefix("/api/models").split("/")[1:]
            folder, status, headers = tmp_path.joinpath(*words[:2]), 200, {}
            files = {each.name: each.stat().st_size for each in folder.iterdir()}
            if words[2] == "tree":
                listed = [{"type": "file", "path": x, "size": files[x], "oid": x} for x in files]
                body = json.dumps(listed).encode()
            elif words[2] == "revision":
                siblings = [{"rfilename": name} for name in files]
                body = json.dumps({"id": "x/y", "sha": "1" * 40, "siblings": siblings}).encode()
            elif words[0] == "paige-ai":
                message = "Your request is awaiting a review from the repo authors.\x1b"
                body, status = b"", 403
                headers = {"X-Error-Code": "GatedRepo", "X-Error-Message": message}
            else:
                body = (folder / words[-1]).read_bytes()
                headers = {"X-Repo-Commit": "1" * 40, "ETag": sha1(body).hexdigest()}
                sent.append(words[-1])
            self.send_response(status)
            for name, value in (headers | {"Content-Length": len(body)}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body if self.command == "GET" else b"")

        do_HEAD = do_GET  # noqa: N815

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        template = address + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        yield sent
        server.shutdown()


def test_a_short_name_downloads_its_shards_once_and_no_code(hub, tmp_path, monkeypatch):
    folder = Path(write_form(tmp_path / "histai/hibou-L", "hibou-l", shards=2))
    for unwanted in ("modeling_dinov2.py", "pytorch_model.bin"):
        (folder / unwanted).write_text("unwanted")
    monkeypatch.chdir(tmp_path)
    Path("hibou-l").mkdir()
    assert embedding(published_encoder("hibou-l").encoder) == published("hibou-l")
    assert set(hub) == {each.name for each in folder.glob("*") if each.suffix not in ".py .bin"}
    hub.clear()
    [snapshot] = tmp_path.glob("cache/*/snapshots/*")
    assert published_encoder("Hibou_L").name == published_encoder(str(snapshot)).name == "hibou-l"
    assert hub == []


def test_a_gated_repositorys_own_words_reach_the_user(hub, tmp_path):
    write_form(tmp_path / "paige-ai/Virchow2", "virchow2")
    words = '"Your request is awaiting a review from the repo authors." Ask for access at https'
    for _ in range(2):
        with pytest.raises(TiletrialError, match=f"{words}.*paige-ai/Virchow2.*HF_TOKEN"):
            published_encoder("virchow2")
