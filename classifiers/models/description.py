"""A card as the blocks of a report or a notebook."""

from classifiers.models.card import Card, Validated
from tiletrial_core.report import Block, DataTable, Finding
from tiletrial_core.wording import counted


def card_blocks(card: Card) -> list[Block]:
    """What a model takes and gives, and how it validated. It names no patient."""
    layout, scale, known = card.preprocessing, card.scale, card.trained_on
    counts = len(known.image_hashes), len(known.patients)
    facts = {
        "Recipe": card.recipe.get("name"),
        "Takes": "photographs"
        if layout.framing
        else f"tiles of {scale.tile_size} px"
        + (f" at {scale.mpp:.3g} µm per pixel" if scale.mpp else ", at an unstated scale"),
        "Colour": scale.colour,
        "Metadata": ", ".join(column.name for column in card.metadata),
        "Trained on": counted(counts[0], "image")
        + f" of {counted(counts[1], 'patient')}" * known.names_every_patient,
        **{f"Threshold for {name}": f"{at.image:.3f}" for name, at in card.thresholds.items()},
    }
    rows = [{"Fact": fact, "Value": value} for fact, value in facts.items() if value]
    return [
        Finding(f"{card.name} tells apart {', '.join(card.classes)}."),
        DataTable("The model", rows, name="model"),
        *([validation_table(card, "Its test results are in report.html.")] * bool(card.validated)),
        *([encoders_table(card, "")] * bool(card.encoder_trials)),
    ]


def validation_table(card: Card, note: str) -> DataTable:
    """The validated figures in float32, and in each faster precision that was tried."""
    rows = [{"Precision": "float32", **_figures(card.validated)}]
    for number, trial in enumerate(card.precision_trials):
        if not number and trial.float32 and trial.float32 != card.validated:
            rows.append({"Precision": "float32", **_figures(trial.float32)})
        agreement = {"Close probabilities": trial.close_probabilities, "Passed": trial.passed}
        rows.append({"Precision": trial.precision, **_figures(trial.own), **agreement})
    chosen = f". Slides are scored in {card.precision}" * card.takes_slides
    formats = {"AUC": ".4f", "Close probabilities": ".1%"}
    return DataTable(f"On validation cases{chosen}", rows, note, "validation", formats)


def encoders_table(card: Card, note: str) -> DataTable:
    """The validated figures of each encoder that was tried."""
    rows = [{"Encoder": each.name, **_figures(each.validated)} for each in card.encoder_trials]
    title = f"Encoders on validation cases. The model uses {card.name}"
    return DataTable(title, rows, note, "encoders", {"AUC": ".4f"})


def _figures(figures: Validated | None) -> dict[str, object]:
    if not figures:
        return {}
    return {
        "Cases": figures.cases,
        "AUC": figures.auc,
        "Accuracy": figures.accuracy,
        "Log loss": figures.log_loss,
        "Calibration error": figures.calibration_error,
    }
