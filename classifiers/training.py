"""`train`: from cases to a model folder, by the recipe's method."""

from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from classifiers.inference.training_folder import TrainingJob, TrainingResult
from classifiers.methods import METHODS, chosen_recipe
from classifiers.options import TrainOptions
from classifiers.recipes.recipe import NO_DESCENT, NOT_FOR_SLIDES, Recipe
from tiletrial_core.errors import InputError
from tiletrial_core.files import PathLike
from tiletrial_core.options import flag
from tiletrial_core.tables.sheets import Table


def train(
    cases: Table,
    output: PathLike,
    recipe: PathLike | Recipe | None = None,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    **options: Any,
) -> TrainingResult:
    """Train a model, and score each test case with one whose training set lacks its patient.

    With a `sheet` of diagnoses, `cases` are whole slides or their feature files, and `workers`
    or a `scheduler` share out their embedding.

    `options` are the command's (`TrainOptions`), and override the recipe. Without a `recipe`, a
    `sheet` selects `slides`, `annotations` select `oralcam`, an `optimizer` or `epochs` select
    `finetune` (for slides, `attention`), and otherwise `default` is used. After an interruption,
    the same call resumes.

    >>> train("tiles/cases.csv", "new-model", "recipe.toml").metrics["auc"].estimate > 0.95
    True
    >>> train("cohort", "new-slide-model", sheet="cohort.csv", folds=2).classes
    ('benign', 'carcinoma')
    """
    given = TrainOptions(**options)
    descends = given.optimizer is not None or given.epochs is not None
    selected = {
        name: method.own_option
        for name, method in METHODS.items()
        if method.own_option and getattr(given, method.own_option) is not None
    }
    if recipe is None and given.sheet is not None:
        recipe = "attention" if descends else "slides"
    elif recipe is None:
        recipe = next(iter(selected), "finetune" if descends else "default")
    chosen = chosen_recipe(recipe, given)
    chosen = chosen.with_model(given.model).changed(training={"optimizer": given.optimizer})
    method = METHODS[chosen.method]
    for name, option in selected.items():
        if name != chosen.method:
            raise InputError(
                f"Recipe '{chosen.name}' takes no {flag(option)}. Use --recipe {name}."
            )
    if chosen.of_slides:
        if given.optimizer or (descends and "attention" not in method.settings):
            raise InputError(f"Recipe '{chosen.name}': {NOT_FOR_SLIDES}.")
        if given.explain:
            raise InputError("A slide model always writes overlays. Leave out --explain.")
    elif workers is not None or scheduler:
        raise InputError(
            "--workers and --scheduler share out the embedding of slides. Give --sheet."
        )
    elif descends and "training" not in method.settings:
        raise InputError(f"Recipe '{chosen.name}': {NO_DESCENT}.")
    learner = resolve_name(method.learner) if method.learner else None
    job = TrainingJob(
        cases, Path(output), chosen, given, method.settings, learner, workers, scheduler
    )
    return resolve_name(method.kind.trainer)(job)
