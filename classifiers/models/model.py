"""The model folder: a card in JSON and tensors in safetensors. Neither can hold code."""

import hashlib
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import tee
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from safetensors import SafetensorError
from safetensors.numpy import save_file

from classifiers.data.metadata import encode
from classifiers.images.samples import Sample
from classifiers.models.arrays import Images, Place, squares
from classifiers.models.card import BaseCard, Card
from classifiers.models.description import card_blocks
from classifiers.models.familiarity import Familiarity
from classifiers.models.heads import Head, beside_an_engine
from classifiers.networks.architectures import Encoder
from classifiers.networks.engines import Engine
from classifiers.networks.weights.safetensors_file import mapped_safetensors
from tiletrial_core.errors import InputError, TiletrialError
from tiletrial_core.files import MEGABYTE, PathLike, replacing
from tiletrial_core.folders import MARKER, mark_folder, open_folder
from tiletrial_core.names import MODEL
from tiletrial_core.report import Block, Shown
from tiletrial_core.scores import SCORE
from tiletrial_core.settings import read_settings, write_settings
from tiletrial_core.streams import batched

KIND, VERSION = MODEL, 2
CARD_FILE, WEIGHTS_FILE = "model.json", "weights.safetensors"

_MAX_CARD_BYTES = 500 * MEGABYTE
_FIX = "Copy the model again, or train again."
_HEAD = "head/"
_IMAGES_AT_THE_HEAD = 32

AnyCard = TypeVar("AnyCard", bound=BaseCard)


@dataclass(frozen=True, repr=False)
class Model(Shown):
    """A trained, calibrated classifier. One of format 1 has no `familiarity`."""

    card: Card
    encoder: Encoder
    head: Head
    familiarity: Familiarity | None

    def score(
        self,
        images: Images,
        mpp: float | None = None,
        whole: bool = False,
        normalised: bool = False,
        metadata: pd.DataFrame | None = None,
    ) -> pd.DataFrame:
        """Score an RGB array of any size, a batch of them, or a list of arrays or Pillow images.

        An image no larger than a training tile, or a photograph, gets one row, with the scores
        that `predict` gives its file. A larger region gets a row for each tile that covers it.

        `mpp` is a pixel's width in micrometres, if it is not that of the training tiles. `whole`
        shrinks every image to one tile. `normalised` says that the stain was normalised as in
        training. `metadata` has a row for each image, if the model takes any.

        >>> model, region = load_model("model"), np.full((64, 96, 3), (130, 80, 160), np.uint8)
        >>> list(model.score(region[:32, :32]))
        ['image', 'x', 'y', 'width', 'height', 'call', 'score_normal', 'score_other', 'score_scc',
         'unfamiliar']
        >>> len(model.score(region)), len(model.score(region, mpp=0.5))
        (6, 2)
        """
        card = self.card
        if card.scale.stain and not normalised:
            raise InputError(
                f"{card.name} learned from tiles cut with --stain {card.scale.stain}. Take yours "
                f"from wsi.stream_tiles(slide, stain={card.scale.stain!r}), and give "
                "normalised=True."
            )
        inputs, places = _encoded(metadata, card), []

        def samples() -> Iterator[Sample]:
            for place, pixels in squares(images, card, mpp, whole):
                if card.metadata and place.image >= len(inputs):
                    raise InputError(f"The metadata has no row for image {place.image}.")
                places.append(place)
                yield Sample(pixels, metadata=inputs[place.image if card.metadata else 0])

        scored = list(self.scored(self._engine, samples()))
        probabilities = np.reshape([each for each, _ in scored], (-1, len(card.classes)))
        rows = pd.DataFrame(places, columns=list(Place._fields))
        rows["call"] = np.array(card.classes)[probabilities.argmax(axis=1)]
        rows[[SCORE + name for name in card.classes]] = probabilities
        return rows.assign(unfamiliar=pd.array([mark for _, mark in scored], "boolean"))

    def scored(
        self, engine: Engine, samples: Iterable[Sample]
    ) -> Iterator[tuple[np.ndarray, bool | None]]:
        """Each sample's probabilities, and whether it is unfamiliar."""
        kept, fed = tee(samples)
        encoded = engine.features(sample.pixels for sample in fed)
        inputs = (np.concatenate([own, x.metadata]) for own, x in zip(encoded, kept, strict=True))
        for block in map(np.array, batched(inputs, _IMAGES_AT_THE_HEAD)):
            known = self.familiarity
            with beside_an_engine():
                marks = known.unfamiliar(block).tolist() if known else [None] * len(block)
                probabilities = self.head.probabilities(block)
            yield from zip(probabilities, marks, strict=True)

    def unfamiliar(self, features: np.ndarray) -> bool | None:
        """Whether the image with these features is unlike the training images, if that is known."""
        return bool(self.familiarity.unfamiliar(features)) if self.familiarity else None

    def keras_encoder(self) -> Any:
        """A `keras.Model` from RGB bytes to the features that `head.probabilities` takes."""
        from classifiers.networks.keras_graph import KerasGraph, keras

        graph = KerasGraph(self.encoder)
        return keras.Model(graph.input, graph.features)

    def save(self, folder: Path) -> None:
        head = {_HEAD + name: values for name, values in self.head.tensors().items()}
        familiarity = self.familiarity.tensors() if self.familiarity else {}
        write_model(folder, KIND, VERSION, self.card, self.encoder.weights | head | familiarity)

    @cached_property
    def _engine(self) -> Engine:
        return Engine(self.encoder, self.card.views)

    def _blocks(self) -> Sequence[Block]:
        return card_blocks(self.card)

    def __repr__(self) -> str:
        return f"Model({self.card.name!r}, classes={self.card.classes})"


def _encoded(metadata: pd.DataFrame | None, card: Card) -> np.ndarray:
    """The head's further inputs, by image; one empty row if it takes none."""
    table = pd.DataFrame(metadata if card.metadata else {"case": [0]}).reset_index(drop=True)
    return encode(table.assign(case=table.index.astype(str)), card.metadata, "The metadata")


def write_model(
    folder: Path, kind: str, version: int, card: BaseCard, tensors: dict[str, np.ndarray]
) -> None:
    """Write a model of any kind. The card comes last: it is what marks the folder as finished."""
    mark_folder(folder, kind, version)
    with replacing(folder / WEIGHTS_FILE) as temporary:
        try:
            save_file({name: np.ascontiguousarray(x) for name, x in tensors.items()}, temporary)
        except SafetensorError as error:
            raise TiletrialError(f"Cannot write the model in {folder} ({error}).") from error
        # The library makes a file that only its owner can read.
        shutil.copymode(folder / MARKER, temporary)
    hashes = card.hashes | {"weights": _digest(folder / WEIGHTS_FILE)}
    write_settings(card.model_copy(update={"hashes": hashes}), folder / CARD_FILE)


def read_card(folder: PathLike) -> Card:
    """The card of a classifier's folder."""
    return read_card_as(Card, folder, KIND, VERSION)


def read_card_as(schema: type[AnyCard], folder: PathLike, kind: str, version: int) -> AnyCard:
    open_folder(folder, kind, version)
    path = Path(folder, CARD_FILE)
    if not path.exists():
        raise InputError(f"{folder} is unfinished. Run the same `tiletrial train` again to go on.")
    return read_settings(schema, path, _MAX_CARD_BYTES, _FIX)


def read_tensors(folder: PathLike, hashes: dict[str, str]) -> dict[str, np.ndarray]:
    """A folder's tensors, checked against its card's hashes."""
    path = Path(folder, WEIGHTS_FILE)
    try:
        # The header comes first, since it shows a file of the wrong size without reading it all.
        with suppress(SafetensorError):
            if path.is_file():
                tensors = mapped_safetensors(path)
                if _digest(path) == hashes.get("weights"):
                    return tensors
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read ({error}). {_FIX}") from error
    raise InputError(f"{path} does not match {CARD_FILE}. {_FIX}")


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def load_model(folder: PathLike) -> Model:
    """Open a model folder. Its tensors are checked against the card, and no code is run.

    >>> load_model("model")
    Model('tiny', classes=('normal', 'other', 'scc'))
    """
    card = read_card(folder)
    weights = read_tensors(folder, card.hashes)
    head = {name.removeprefix(_HEAD): weights.pop(name) for name in list(weights) if _HEAD in name}
    familiarity = Familiarity.pop_from(weights)
    return Model(card, Encoder(card.preprocessing, weights), Head.from_tensors(head), familiarity)
