"""From a recipe's `[network]` to the encoder that training starts with."""

from pathlib import Path

from classifiers.models.card import Card
from classifiers.models.model import CARD_FILE, load_model, read_card
from classifiers.networks.architectures import MEASURED, ONNX, Encoder, Layout
from classifiers.networks.encoders import pooled_encoder, weights_digest
from classifiers.recipes.photographs import CLASSICAL_MODELS
from classifiers.recipes.recipe import Network
from tiletrial_core.errors import InputError

__all__ = ["parent_card", "starting_encoder", "weights_digest"]


def starting_encoder(network: Network, seed: int) -> Encoder:
    """A pretrained encoder, a trained model's, or the measurements of a classical model."""
    if network.model.lower() in CLASSICAL_MODELS:
        return Encoder(Layout(family=MEASURED, size=network.size), {})
    return _trained_encoder(network) if parent_card(network) else pooled_encoder(network, seed)


def parent_card(network: Network) -> Card | None:
    """The card of the trained model that `network.model` names, if it names one."""
    return read_card(network.model) if Path(network.model, CARD_FILE).is_file() else None


def _trained_encoder(network: Network) -> Encoder:
    """A trained model's encoder as it is, with its own stages and pooling."""
    encoder = load_model(network.model).encoder
    layout = encoder.layout
    if layout.family == MEASURED:
        raise InputError(f"{network.model} is a classical model, with no network to start from.")
    seen = layout.size - 2 * layout.margin
    if layout.family in ("vit", "cnn43", "hrnet") and seen != network.size:
        raise InputError(f"{network.model} takes {seen} px; set 'network.size' to that.")
    size = layout.size if layout.family == ONNX else network.size + 2 * layout.margin
    return Encoder(layout.model_copy(update={"size": size, "framing": None}), encoder.weights)
