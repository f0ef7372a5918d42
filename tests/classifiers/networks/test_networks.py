import json
import os
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import cv2
import numpy as np
import pytest
from safetensors.numpy import save_file

import classifiers
from classifiers.inference.explanations import class_activation
from classifiers.learners.pretrained import starting_encoder
from classifiers.models.heads import Head
from classifiers.networks import engines
from classifiers.networks.backend import keras
from classifiers.networks.engines import Engine
from classifiers.networks.keras_graph import KerasGraph
from classifiers.recipes.recipe import Network
from tests.classifiers.samples import FROZEN, SIZE, probabilities, read, texture
from tiletrial_core.cases import read_cases
from tiletrial_core.errors import InputError

Y, X = np.mgrid[:224, :224]
WAVES = (127 + 120 * np.sin(np.dstack([X / 5 + Y / 11, X * Y / 900, Y / 7]))).astype(np.uint8)
# The length and the largest of the pooled features of WAVES, from PyTorch 2.13 with timm 1.0.32
# and transformers 5.27.1; EfficientNet's from PyTorch 2.14 with timm 1.1.
ORIGINALS = {
    "dinov2-small": (41.8206, {68: 9.3379, 101: 7.1031, 318: -6.6471, 305: 5.814}),
    "efficientnet-b0": (17.606, {801: 3.6461, 664: 3.0344, 1039: 2.9326, 203: 2.9088}),
    "resnet50": (6.0163, {341: 2.5013, 769: 1.7667, 125: 1.6648, 772: 1.4857}),
    "vgg16": (7.2739, {93: 4.0359, 471: 1.9253, 237: 1.8597, 286: 1.831}),
}


def features(encoder, image):
    return next(Engine(encoder, views=1).features([image]))


@pytest.mark.parametrize("model", ORIGINALS)
def test_pretrained_weights_give_the_originals_features_in_both_engines(model):
    encoder = starting_encoder(Network(model=model), seed=0)
    graph = KerasGraph(encoder)
    length, largest = ORIGINALS[model]
    in_keras = np.asarray(keras.Model(graph.input, graph.features)(WAVES[None]))[0]
    for found in (features(encoder, WAVES), in_keras):
        assert np.linalg.norm(found) == pytest.approx(length, abs=1e-3)
        assert found[list(largest)] == pytest.approx(list(largest.values()), abs=1e-3)
    assert all(
        np.array_equal(x, encoder.weights[name]) for name, x in graph.current_weights().items()
    )


def test_the_default_recipe_tells_real_lung_tissues_apart(shared_data, tmp_path):
    cases = read_cases(shared_data / "tiles/lung/cases.csv").drop_duplicates("slide")
    result = classifiers.train(cases.groupby("label").head(15), tmp_path, model="efficientnet-b0")
    assert len(result.scores) == 45
    assert result.metrics["auc"].estimate > 0.9


@pytest.mark.parametrize("stages", [(2,), (1, 2)])
def test_a_first_stage_in_float32_is_spared_the_rounding_of_bfloat16(stages):
    if "bfloat16" not in engines.precisions_here():
        pytest.skip("this CPU has no bfloat16")
    encoder = starting_encoder(Network(model="tiny", size=SIZE, stages=stages), seed=0)
    # A large constant that the next layer takes away again leaves bfloat16 few digits.
    weights = encoder.weights
    weights["layer1.0.bn1.bias"] += 300
    weights["layer1.0.conv2.weight"] = weights["layer1.0.conv2.weight"][..., 1:2, 1:2].copy()
    weights["layer1.0.bn2.running_mean"] += 300 * weights["layer1.0.conv2.weight"].sum((1, 2, 3))
    exact, part, whole = (
        next(Engine(encoder, 1, precision).features([WAVES[:SIZE, :SIZE]]))
        for precision in ("float32", "part-bfloat16", "bfloat16")
    )
    assert 0 < np.abs(part - exact).max() < np.abs(whole - exact).max() / 5


def vit_checkpoints():
    """One small ViT with registers, as transformers names it and as timm does."""
    draw = partial(np.random.default_rng(0).normal, 0, 0.3)
    hub, timm = {}, {}

    def add(hub_name, timm_name, *shape):
        hub[hub_name] = timm[timm_name] = draw(shape).astype(np.float32)

    def layer(hub_name, timm_name, *shape):
        add(f"{hub_name}.weight", f"{timm_name}.weight", *shape)
        add(f"{hub_name}.bias", f"{timm_name}.bias", shape[0])

    add("embeddings.cls_token", "cls_token", 1, 1, 8)
    add("embeddings.register_tokens", "reg_token", 1, 2, 8)
    add("embeddings.position_embeddings", "pos_embed", 1, 10, 8)
    layer("embeddings.patch_embeddings.projection", "patch_embed.proj", 8, 3, 8, 8)
    layer("layernorm", "norm", 8)
    layer("classifier", "head", 5, 8)
    block = "encoder.layer.0"
    layer(f"{block}.layernorm_before", "blocks.0.norm1", 8)
    layer(f"{block}.layernorm_after", "blocks.0.norm2", 8)
    layer(f"{block}.attention.output.dense", "blocks.0.attn.proj", 8, 8)
    layer(f"{block}.intermediate.dense", "blocks.0.mlp.fc1", 16, 8)
    layer(f"{block}.output.dense", "blocks.0.mlp.fc2", 8, 16)
    layer("fused", "blocks.0.attn.qkv", 24, 8)
    for kind in ("weight", "bias"):
        parts = zip(("query", "key", "value"), np.split(hub.pop(f"fused.{kind}"), 3), strict=True)
        hub |= {f"{block}.attention.attention.{part}.{kind}": values for part, values in parts}
    return hub, timm


HUB = {
    "model_type": "dinov2_with_registers",
    "num_attention_heads": 2,
    "image_mean": [0.5] * 3,
    "image_std": 0.5,
}
TIMM = {
    "architecture": "vit_small_patch16_224",
    "model_args": {"num_heads": 2},
    "pretrained_cfg": {"mean": [0.5] * 3, "std": [0.5] * 3},
}


def folder_of(path, weights, **config):
    path.mkdir()
    save_file(weights, path / "model.safetensors")
    (path / "config.json").write_text(json.dumps(config))
    return str(path)


def test_a_folder_of_weights_loads_in_either_naming_and_can_be_fine_tuned(cases, tmp_path):
    hub, timm = vit_checkpoints()
    folders = [folder_of(tmp_path / "hub", hub, **HUB), folder_of(tmp_path / "timm", timm, **TIMM)]
    one, other = (starting_encoder(Network(model=model, size=SIZE), 0) for model in folders)
    assert one.layout == other.layout
    assert one.layout.mean == (0.5, 0.5, 0.5)
    assert np.array_equal(features(one, WAVES[:SIZE, :SIZE]), features(other, WAVES[:SIZE, :SIZE]))

    recipe = classifiers.load_recipe("finetune").changed(network={"size": SIZE})
    result = classifiers.train(cases, tmp_path / "model", recipe, model=folders[0], optimizer="sam")
    assert result.metrics["auc"].estimate > 0.9
    tuned = classifiers.load_model(result.folder).encoder.weights
    assert not np.array_equal(tuned["positions"], one.weights["positions"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"blocks.0.attn.q_norm.weight": (4,)}, "it has a layer 'blocks.0.attn.q_norm.weight'"),
        ({"blocks.0.mlp.fc2.weight": (8, 4)}, "do not fit together"),
    ],
)
def test_a_variant_that_we_would_compute_wrongly_is_refused(tmp_path, change, message):
    weights = vit_checkpoints()[1] | {name: np.ones(shape, "f4") for name, shape in change.items()}
    with pytest.raises(InputError, match=message):
        starting_encoder(Network(model=folder_of(tmp_path / "w", weights, **TIMM)), 0)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (HUB | {"hidden_act": "relu"}, "sets hidden_act to 'relu'"),
        (HUB | {"do_rescale": False}, "sets do_rescale"),
        (HUB | {"model_type": "beit"}, "model_type is beit"),
        (HUB | {"model_type": "resnet", "downsample_in_bottleneck": True}, "in_bottleneck"),
        (HUB | {"image_mean": None}, "how its images are normalised.* 'mean'"),
        (TIMM | {"architecture": "resnetaa50"}, "architecture is resnetaa50"),
        (TIMM | {"architecture": "resnetblur50"}, "architecture is resnetblur50"),
        (TIMM | {"architecture": "resnet50"}, "not those that config.json names"),
        (TIMM | {"model_args": {"act_layer": "relu"}}, "sets act_layer"),
        (TIMM | {"model_args": {}}, "states no num_heads"),
        (TIMM | {"pretrained_cfg": {}}, "how its images are normalised.* 'mean'"),
        ({}, "no config.json that names an 'architecture'"),
    ],
)
def test_a_setting_that_we_do_not_implement_is_refused(tmp_path, config, message):
    model = folder_of(tmp_path / "w", vit_checkpoints()[1], **config)
    with pytest.raises(InputError, match=message):
        starting_encoder(Network(model=model), 0)


# The length and the first of the pooled features of WAVES at 32 px, from timm 1.0.32.
@pytest.mark.parametrize(
    ("config", "leading", "expected"),
    [
        (TIMM, 0, (0.999686, -0.164701)),
        (TIMM, 3, (1.010709, -0.128461)),
    ],
)
def test_position_embeddings_are_placed_and_resized_as_timm_does(
    tmp_path, config, leading, expected
):
    weights = with_positions(leading)
    encoder = starting_encoder(
        Network(model=folder_of(tmp_path / "w", weights, **config), size=32), 0
    )
    found = features(encoder, WAVES[:32, :32])
    assert (np.linalg.norm(found), found[0]) == pytest.approx(expected, abs=1e-5)


def with_positions(leading):
    """The small ViT, made for 7 by 7 patches, with positions for this many tokens too."""
    positions = np.random.default_rng(1).normal(0, 9, (1, leading + 49, 8)).astype(np.float32)
    return vit_checkpoints()[1] | {"pos_embed": positions}


def test_a_failed_download_trains_nothing(cases, tmp_path, tiletrial):
    class Refusal(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(403)

    with HTTPServer(("127.0.0.1", 0), Refusal) as hub:
        Thread(target=hub.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{hub.server_port}"
        changes = {"HF_ENDPOINT": address, "HF_HUB_CACHE": str(tmp_path), "NO_PROXY": "127.0.0.1"}
        done = tiletrial(
            "train", cases, "-o", tmp_path / "model", status=1, env=os.environ | changes
        )
        hub.shutdown()
    assert done.stderr.startswith("Error: Could not download timm/efficientnet_b0")
    assert not (tmp_path / "model").exists()


def test_the_keras_engine_that_a_gpu_uses_gives_the_same_scores(
    cases, frozen, tmp_path, monkeypatch
):
    monkeypatch.setattr(engines, "keras_predicts", lambda: True)
    result = classifiers.train(cases, tmp_path, FROZEN, folds=3, explain=True)
    assert probabilities(read(tmp_path / "test_scores.csv")) == pytest.approx(
        probabilities(frozen.scores), abs=2e-3
    )
    trials = classifiers.load_model(result.folder).card.precision_trials
    assert [trial.precision for trial in trials] == ["float16"]


def activation(encoder, head, image, views):
    by_view, *maps = next(Engine(encoder, views, with_maps=True).outputs([image]))
    return class_activation(encoder.layout, head, by_view.mean(axis=0), maps)


def test_grad_cam_equals_its_definition_by_automatic_differentiation(tuned):
    model = classifiers.load_model(tuned.folder)
    image = texture("scc", np.random.default_rng(0))
    graph = KerasGraph(model.encoder)
    maps = keras.Model(graph.input, graph.maps[0])(image[None])[0]
    coefficients = model.head.coefficients.astype("float32")
    top = model.head.logits(features(model.encoder, image)).argmax()

    def lead(maps):
        logits = keras.ops.mean(maps, axis=0)[None] @ coefficients
        return logits[0, top] - keras.ops.mean(logits)

    weights = np.asarray(keras.ops.grad(lead)(maps)).mean(axis=0)
    expected = cv2.resize((np.asarray(maps) @ weights).reshape(4, 4), (SIZE, SIZE)).clip(min=0)
    found = activation(model.encoder, model.head, image, views=1)
    assert found / found.max() == pytest.approx(expected / expected.max(), abs=1e-4)


def test_the_kernel_heads_gradient_matches_finite_differences(frozen):
    model = classifiers.load_model(frozen.folder)
    point = features(model.encoder, texture("other", np.random.default_rng(0))).astype(float)
    steps = 1e-7 * np.eye(len(point))
    slopes = (model.head.logits(point + steps) - model.head.logits(point - steps)) / 2e-7
    expected = slopes[:, 1] - slopes.mean(axis=1)
    assert model.head.gradient(point, 1) == pytest.approx(expected, rel=1e-3, abs=1e-4)


@pytest.mark.parametrize("views", [1, 2, 8])
def test_grad_cam_points_at_the_evidence_whatever_the_views(views):
    encoder, random = starting_encoder(Network(model="tiny", size=96), 0), np.random.default_rng(0)
    image, tumour = (texture(label, random, (96, 96)) for label in ("normal", "scc"))
    plain, towards = features(encoder, image), features(encoder, tumour)
    towards -= plain * (towards @ plain) / (plain @ plain)
    head = Head(np.c_[-towards, towards], np.array([0, 1e3]))
    image[:32, 64:] = tumour[:32, 64:]
    ninths = activation(encoder, head, image, views).reshape(3, 32, 3, 32).mean(axis=(1, 3))
    assert ninths[0, 2] == ninths.max() > 0
