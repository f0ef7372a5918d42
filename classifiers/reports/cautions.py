"""What a reader of a model's figures needs to know."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from classifiers.data.dataset import Dataset
from classifiers.evaluation.metrics import macro_auc
from classifiers.evaluation.outcomes import Outcome, pooled_tests
from classifiers.evaluation.shortcuts import find_shortcuts
from classifiers.models.card import SCALE_TOLERANCE
from classifiers.models.familiarity import beyond_chance, unfamiliar_share
from classifiers.recipes.recipe import Recipe
from tiletrial_core.cases import cluster_column
from tiletrial_core.wording import counted

_FEW_GROUPS = 10
_HARDLY_LEARNED_AUC = 0.6
_MORE_EPOCHS = "in fine-tuning, try more epochs or a lower learning rate."
_MORE_SLIDES = "then try more slides, another --mpp or a pathology encoder."


def cautions(dataset: Dataset, recipe: Recipe, outcomes: list[Outcome]) -> list[str]:
    """The limits of the data, the split and the fits, one or two sentences each."""
    found = []
    if dataset.synthetic:
        found.append("The images are synthetic. These figures say nothing about real tissue.")
    if recipe.split.by == "tile":
        found.append(
            "Split by tile: one slide's tiles can be in both training and test, so these figures "
            "are optimistic and say little about new patients."
        )
    elif not cluster_column(dataset.cases):
        found.append(
            "The cases name no patient or slide, so each image counts as its own patient. If "
            "several come from one, these figures are optimistic: add a 'patient' column."
        )
    elif dataset.unit == "slide":
        found.append(
            "The cases name no patient, so each slide counts as one. If a patient has several "
            "slides, these figures are optimistic: give `tile` a --sheet with a 'patient' column."
        )
    elif unnamed := (dataset.cases["patient"] == "").sum():
        found.append(
            f"Cases with no patient, whose slide or else whose image counts as one: {unnamed:,}."
        )

    tested, _ = pooled_tests(outcomes)
    unfamiliar = int(sum(outcome.unfamiliar.sum() for outcome in outcomes))
    if beyond_chance(unfamiliar, len(tested)):
        found.append(unfamiliar_share(unfamiliar, len(tested)))
    found += sample_cautions(dataset, outcomes)
    if (microns := dataset.microns).max() > SCALE_TOLERANCE * microns.min():
        found.append(
            f"The tiles are from {microns.min():.0f} to {microns.max():.0f} µm wide, and the model "
            "will read slides at their median. Tile with --mpp to train at one scale."
        )
    if shortcuts := [each for each in find_shortcuts(dataset, outcomes) if each.predicts]:
        traits = ", ".join(f"{each.trait} (AUC {each.alone.estimate:.2f})" for each in shortcuts)
        found.append(
            f"Shortcut: the label can be predicted from {traits} alone. The classes were taken, "
            "cropped or saved differently, so these figures may not hold for other images."
        )
    if recipe.photo and (poor := (dataset.traits["problems"] != "").sum()):
        found.append(f"Photographs with blur, glare or poor light: {poor:,}; see quality.csv.")
    return found


def sample_cautions(dataset: Dataset, outcomes: list[Outcome]) -> list[str]:
    """Too few cases, those left out, and fits that learned little: for images and for slides."""
    found, (tested, _) = [], pooled_tests(outcomes)
    if (groups := len(np.unique(dataset.groups[tested]))) < _FEW_GROUPS:
        more = "" if len(tested) == len(dataset.labels) else " With --folds, every case is tested."
        units = counted(groups, dataset.unit)
        found.append(f"The test cases come from only {units}, so the figures are uncertain.{more}")
    copies = dataset.duplicates
    conflicting = copies.groupby("picture")["left_out"].transform("all")
    if surplus := (copies["left_out"] & ~conflicting).sum():
        found.append(f"Copies of other {dataset.noun}s left out: {surplus:,}; see duplicates.csv.")
    if left_out := conflicting.sum():
        found.append(
            f"{left_out:,} {dataset.noun}s were left out because copies of one picture have "
            "different labels; duplicates.csv lists them."
        )
    if dataset.unlabelled:
        found.append(f"Unlabelled cases left out: {dataset.unlabelled:,}.")
    aucs = [macro_auc(dataset.labels[each.validation_rows], each.validation) for each in outcomes]
    if any(auc < _HARDLY_LEARNED_AUC for auc in aucs):
        found.append(
            f"A model hardly learned (validation AUC {np.nanmin(aucs):.2f}). Check the labels; "
            + (_MORE_SLIDES if dataset.noun == "slide" else _MORE_EPOCHS)
        )
    return found


def unknown_seen(scores: pd.DataFrame) -> Iterator[str]:
    if unknown := scores["seen"].isna().sum():
        yield (
            f"Without every patient's name, 'seen' is unknown for {unknown:,} test cases. A study "
            "of them has to declare model_never_met_these_patients."
        )
