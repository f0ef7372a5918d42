"""One patient's photographs, scored and explained in memory. Nothing of them is stored."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from classifiers.data.metadata import Column, encode
from classifiers.evaluation.referrals import UNFAMILIAR, aggregate_scores, patient_rule
from classifiers.images.photographs import bare_jpeg, resized
from classifiers.images.quality import quality_row
from classifiers.images.samples import sample_of
from classifiers.inference.explanations import explained
from classifiers.models.familiarity import ensemble_unfamiliar
from classifiers.models.members import Members, read_members
from classifiers.models.model import Model, load_model
from classifiers.networks.engines import Engine
from classifiers.recipes.recipe import PatientRule
from tiletrial_core.cases import checksum
from tiletrial_core.errors import InputError
from tiletrial_core.executor import cores
from tiletrial_core.files import PathLike
from tiletrial_core.report import Block, Caution, DataTable, Shown
from tiletrial_core.scores import SCORE
from tiletrial_core.streams import ahead

MAX_PHOTOGRAPHS = 20

_LONGEST_SHOWN = 900


@dataclass(frozen=True)
class Reading:
    """One photograph's result. Both pictures are JPEG files made from its pixels alone.

    `unfamiliar` is None for a model of format 1, which cannot tell.
    """

    name: str
    probabilities: np.ndarray
    quality: dict[str, object]
    seen: bool
    unfamiliar: bool | None
    picture: bytes = field(repr=False)
    explanation: bytes = field(repr=False)

    @property
    def left_out(self) -> str:
        """Why the photograph is excluded from the patient's result, or empty if it counts."""
        return str(self.quality["problems"]) or UNFAMILIAR * bool(self.unfamiliar)


@dataclass(frozen=True)
class Consultation(Shown):
    """The readings of one patient's photographs, with the metadata that went into them.

    `unreadable` has a message, with the file's name, for each file that gave no reading.
    """

    members: Members = field(repr=False)
    readings: list[Reading]
    metadata: Mapping[str, str]
    unreadable: Sequence[str] = ()

    @property
    def usable(self) -> list[Reading]:
        return [reading for reading in self.readings if not reading.left_out]

    @property
    def rule(self) -> PatientRule:
        return patient_rule(self.members.thresholds)

    @property
    def probabilities(self) -> dict[str, float]:
        """The patient's probability of each class, by `rule`. Empty if no photograph is usable."""
        if not self.usable:
            return {}
        classes = self.members.first.classes
        scores = pd.DataFrame([each.probabilities for each in self.usable], columns=classes)
        patient = pd.Series("", scores.index)
        own = aggregate_scores(
            scores.add_prefix(SCORE), patient, list(self.members.thresholds), self.rule
        )
        return dict(zip(classes, own.iloc[0].tolist(), strict=True))

    @property
    def thresholds(self) -> dict[str, float]:
        """Each positive class's threshold for patients or, if training named none, for images."""
        return {
            name: own.image if own.patient is None else own.patient
            for name, own in self.members.thresholds.items()
        }

    def _blocks(self) -> list[Block]:
        classes = self.members.first.classes
        rows = [
            {
                "Photograph": each.name,
                **dict(zip(classes, each.probabilities.tolist(), strict=True)),
                "Left out": each.left_out,
            }
            for each in self.readings
        ]
        return [
            *map(Caution, self.unreadable),
            DataTable("The patient, for research use only.", [self.probabilities], name="patient"),
            DataTable("Each photograph.", rows, name="photographs"),
        ]


class PhotoModel:
    """A model or an ensemble for photographs, compiled once and safe to share between threads."""

    def __init__(self, folder: PathLike) -> None:
        self.members = read_members(folder)
        if not all(card.preprocessing.framing for card in self.members.cards.values()):
            raise InputError(
                f"{folder} was not trained with a recipe for photographs. Give a study, or a model "
                "from `tiletrial train --recipe photo`."
            )
        self._engines = [
            (model, Engine(model.encoder, model.card.views, with_maps=True, singly=True))
            for model in map(load_model, self.members.cards)
        ]

    @property
    def columns(self) -> list[Column]:
        """The metadata that any member takes."""
        cards = self.members.cards.values()
        return list({column.name: column for card in cards for column in card.metadata}.values())

    def consult(
        self, files: Sequence[tuple[str, bytes]], metadata: Mapping[str, str] | None = None
    ) -> Consultation:
        """Score files, given as names and contents. It is an error only if none can be read.

        A file that is given twice counts once, and metadata that is left out counts as unknown.
        """
        distinct = {checksum(content): (name, content) for name, content in files}
        if not 0 < len(distinct) <= MAX_PHOTOGRAPHS:
            raise InputError(f"Give from 1 to {MAX_PHOTOGRAPHS} photographs of one patient.")
        given = {column.name: "" for column in self.columns} | dict(metadata or {})
        if unknown := given.keys() - {column.name for column in self.columns}:
            raise InputError(f"The model takes no metadata {min(unknown)!r}; leave it out.")
        case = pd.DataFrame([{"case": "this patient", **given}])
        encoded = [encode(case, x.card.metadata, "The metadata")[0] for x, _ in self._engines]

        def read(digest: str) -> Reading | str:
            try:
                own = [
                    _reading(model, engine, digest, *distinct[digest], values)
                    for (model, engine), values in zip(self._engines, encoded, strict=True)
                ]
            except InputError as error:
                return str(error)
            return replace(
                own[0],
                probabilities=np.mean([each.probabilities for each in own], axis=0),
                seen=any(each.seen for each in own),
                unfamiliar=ensemble_unfamiliar([each.unfamiliar for each in own]),
            )

        results = list(ahead(read, distinct, cores()))
        readings = [each for each in results if isinstance(each, Reading)]
        unreadable = [each for each in results if isinstance(each, str)]
        if not readings:
            raise InputError(" ".join(unreadable))
        return Consultation(self.members, readings, given, unreadable)


def _reading(
    model: Model, engine: Engine, digest: str, name: str, content: bytes, metadata: np.ndarray
) -> Reading:
    layout = model.encoder.layout
    sample = replace(sample_of(content, name, layout.size, layout.framing), metadata=metadata)
    assert sample.photo
    ((features, explanation),) = explained(engine, layout, model.head, [sample])
    return Reading(
        name,
        model.head.probabilities(features),
        quality_row(sample.photo, layout.framing),
        digest in model.card.trained_on.image_hashes,
        model.unfamiliar(features),
        _shown(sample.photo.pixels),
        _shown(explanation),
    )


def _shown(pixels: np.ndarray) -> bytes:
    scale = min(_LONGEST_SHOWN / max(pixels.shape), 1)
    return bare_jpeg(resized(pixels, *(max(round(n * scale), 1) for n in pixels.shape[1::-1])))
