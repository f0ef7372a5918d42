"""The printable report of one patient's photographs."""

from collections.abc import Iterator
from datetime import date

from classifiers.photos.consultation import Consultation
from tiletrial_core.report import (
    Block,
    Caution,
    DataTable,
    Document,
    Finding,
    Gallery,
    Paragraph,
    Picture,
    to_html,
    to_pdf,
)
from tiletrial_core.wording import counted

RESEARCH_USE = (
    "For research use only. This is not a diagnosis, and a low probability does not rule out "
    "cancer. Any lesion of clinical concern needs an examination and, if indicated, a biopsy."
)


def report_files(consultation: Consultation, reference: str = "") -> dict[str, bytes]:
    """`report.pdf` and `report.html`. The `reference` is whatever should name the patient."""
    document = patient_report(consultation, reference)
    return {"report.pdf": to_pdf(document), "report.html": to_html(document).encode()}


def patient_report(consultation: Consultation, reference: str = "") -> Document:
    members, count = consultation.members, len(consultation.readings)
    blocks = [
        *map(Finding, _findings(consultation)),
        Caution(RESEARCH_USE),
        *map(Caution, _cautions(consultation)),
        _table(consultation),
        _pictures(consultation),
        Paragraph(_about(consultation)),
    ]
    facts = [
        reference.strip(),
        counted(count, "photograph"),
        f"{date.today():%d %B %Y}",
    ]
    subtitle = ", ".join(filter(None, [*facts, f"model {members.name}"]))
    return Document("Photograph report", subtitle, blocks)


def _percent(probability: float) -> str:
    """No model of this kind is ever certain."""
    if probability < 0.01:
        return "under 1%"
    return "over 99%" if probability > 0.99 else f"{probability:.0%}"


def _findings(consultation: Consultation) -> Iterator[str]:
    probabilities = consultation.probabilities
    if len(consultation.thresholds) != 1:
        top = max(probabilities, key=probabilities.__getitem__)
        yield f"Most likely: {top} ({_percent(probabilities[top])})."
    for name, threshold in consultation.thresholds.items():
        side = "at or above" if probabilities[name] >= threshold else "below"
        yield (
            f"Probability of {name}: {_percent(probabilities[name])}, which is {side} the "
            f"referral threshold of {_percent(threshold)}."
        )


def _cautions(consultation: Consultation) -> Iterator[str]:
    members = consultation.members
    for number, reading in enumerate(consultation.readings, start=1):
        if problems := reading.quality["problems"]:
            yield f"Photograph {number}: {problems}. Take it again; its score may mislead."
        own = dict(zip(members.first.classes, reading.probabilities, strict=True))
        for name, limit in consultation.thresholds.items():
            if (
                consultation.probabilities[name] < limit
                and own[name] >= members.thresholds[name].image
            ):
                yield f"Photograph {number} alone reaches the threshold for {name}."
        if reading.seen:
            yield f"Photograph {number} was used to train this model, so its score proves nothing."


def _table(consultation: Consultation) -> DataTable:
    classes = consultation.members.first.classes
    rows = [
        {"Photograph": str(number)}
        | {f"{name} ": _percent(p) for name, p in zip(classes, reading.probabilities, strict=True)}
        | {figure.capitalize(): reading.quality[figure] for figure in ("blur", "glare", "light")}
        for number, reading in enumerate(consultation.readings, start=1)
    ]
    mean = {f"{name} ": _percent(p) for name, p in consultation.probabilities.items()}
    return DataTable(
        "Probabilities and picture quality",
        [*rows, {"Photograph": "Patient (mean)", **mean}],
        note="Blur, glare and light run from 0 to 1.",
        formats=dict.fromkeys(("Blur", "Glare", "Light"), ".2f"),
    )


def _pictures(consultation: Consultation) -> Block:
    card, pictures = consultation.members.first, []
    for number, reading in enumerate(consultation.readings, start=1):
        top = card.classes[reading.probabilities.argmax()]
        meaning = "The outline that was measured" if card.preprocessing.outlines else "Evidence"
        pictures += [
            Picture(reading.picture, "jpeg", f"Photograph {number}"),
            Picture(
                reading.explanation, "jpeg", f"{meaning} in photograph {number}, most likely {top}"
            ),
        ]
    caption = (
        "The model did not look at what is dimmed. If the green marks miss the lesion, "
        "do not rely on the score."
    )
    return Gallery(caption, pictures, columns=2 if len(pictures) == 2 else 4)


def _about(consultation: Consultation) -> str:
    card = consultation.members.first
    sensitivity = card.recipe["decisions"]["sensitivity"]
    given = "".join(f"{name}: {x or 'unknown'}. " for name, x in consultation.metadata.items())
    weights = ", ".join(own.hashes["weights"][:12] for own in consultation.members.cards.values())
    return (
        f"{given}The model knows only these classes: {', '.join(card.classes)}. Its probabilities "
        f"assume the mix of cases that it learned from, {len(card.trained_on.image_hashes):,} "
        f"photographs. Thresholds gave {sensitivity:.0%} sensitivity on validation cases. "
        f"Weights: {weights}."
    )
