"""What the reports of all kinds of model have in common."""

from collections.abc import Callable, Sequence

import numpy as np

from classifiers.data.splits import SplitParts
from classifiers.models.card import BaseCard
from tiletrial_core.report import Block, Caution, DataTable, Document, Finding


def model_report(
    title: str, card: BaseCard, finding: str, cautions: list[str], blocks: list[Block]
) -> Document:
    subtitle = f"{card.name}, recipe {card.recipe['name']}, seed {card.seed}"
    blocks = [Finding(finding), *map(Caution, cautions), *blocks]
    return Document(title, f"{subtitle}. For research use only.", blocks)


def settings_table(card: BaseCard, sections: Sequence[str], **more: object) -> DataTable:
    """A card's hashes and versions, and those sections of its recipe that its method uses."""
    recipe = card.recipe
    settings = {
        "method": recipe["method"],
        **{
            section: ", ".join(
                f"{key} = {x}"
                for key, x in recipe[section].items()
                if x is not None and (key != "fallback_below" or recipe[section]["fallback"])
            )
            for section in ("network", *sections, "split")
            if section != "network" or "features" not in more
        },
        **more,
        **{f"{name} hash": digest[:16] for name, digest in card.hashes.items()},
        "versions": ", ".join(f"{name} {number}" for name, number in card.versions.items()),
    }
    return DataTable(
        "What made this model", [{"Setting": key, "Value": x} for key, x in settings.items()]
    )


def splits_table(
    title: str, parts: SplitParts, counts: Callable[[np.ndarray], dict[str, int]]
) -> DataTable:
    """The `counts` of the rows in each part of each split."""
    records = [
        {"Split": split, "Part": part, **counts(rows)}
        for split, own in parts.items()
        for part, rows in own.items()
        if len(rows)
    ]
    return DataTable(title, records)
