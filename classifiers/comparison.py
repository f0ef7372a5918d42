"""`compare`: a grid of networks, optimisers and schedules, over folds and seeds."""

import threading
import time
from collections import Counter
from dataclasses import dataclass, field
from functools import cache
from itertools import product
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from classifiers.data.dataset import Dataset, load_dataset
from classifiers.data.splits import Split, plan_splits
from classifiers.evaluation.outcomes import Outcome, evaluate
from classifiers.evaluation.ranking import Ranking, rank
from classifiers.evaluation.slide_outcomes import evaluate_slides
from classifiers.inference.long_runs import fingerprint, quietly
from classifiers.inference.slides.labelled import LabelledSlides, load_slides
from classifiers.learners.learner import Learner
from classifiers.learners.lineage import require_new_tests
from classifiers.learners.pretrained import starting_encoder, weights_digest
from classifiers.learners.slides.bags import Bags
from classifiers.methods import METHODS, chosen_recipe
from classifiers.options import CompareOptions
from classifiers.recipes.recipe import Network, Recipe
from classifiers.reports.cautions import cautions
from classifiers.reports.comparison import comparison_report
from classifiers.reports.slide_training import slide_cautions
from tiletrial_core.errors import InputError, TiletrialError
from tiletrial_core.executor import Executor, open_executor
from tiletrial_core.files import PathLike
from tiletrial_core.folders import claim_folder, sole_use
from tiletrial_core.names import REPORT_FILE
from tiletrial_core.progress import note
from tiletrial_core.report import write_report
from tiletrial_core.tables.sheets import Table, write_csv

KIND, VERSION = "comparison", 1

_ONE_EPOCH = "Schedules change the rate between epochs, so with one epoch they are all the same."

# Keras keeps its state for a whole process, and a Dask worker may run tasks in several threads.
_ONE_FIT_AT_A_TIME = threading.Lock()


@dataclass(frozen=True)
class Comparison:
    """The estimated seconds on one worker and, unless only those were asked for, the results."""

    folder: Path
    estimated_seconds: float
    ranking: Ranking | None = None
    failures: list[str] = field(default_factory=list)

    def summary(self) -> str:
        if self.ranking is None:
            return f"Estimated time on one worker: {_duration(self.estimated_seconds)}."
        report = f"Report: {self.folder / REPORT_FILE}"
        return "\n".join([self.ranking.finding(), *self.failures, report])


@dataclass(frozen=True)
class _Run:
    """One variant with one seed on one split. Only a slide model has `bags`."""

    variant: str
    recipe: Recipe
    seed: int
    split: Split
    work: Path
    bags: Bags | None

    def __str__(self) -> str:
        return f"{self.variant}, seed {self.seed}, {self.split.name}"

    @property
    def cost_class(self) -> tuple[Network, str, str, str]:
        recipe = self.recipe
        return recipe.network, recipe.method, recipe.training.optimizer, recipe.training.sampling

    def learner(self, dataset: Dataset) -> Learner:
        encoder = starting_encoder(self.recipe.network, self.seed)
        learner = resolve_name(str(METHODS[self.recipe.method].learner))
        return learner(dataset, self.recipe, encoder, self.seed, self.work)


def compare(
    cases: Table,
    output: PathLike,
    recipe: PathLike | Recipe | None = None,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    **options: Any,
) -> Comparison:
    """Train every variant on the same splits with the same seeds, and rank them on validation data.

    The grid is the recipe's `[compare]` table, which `options` (`CompareOptions`) override. `seed`
    decides the splits and is the first of the `seeds`. Finished runs in `output` are kept, also
    when the grid grows. By default there is one local worker, since a fit uses every core.
    Without a `recipe`, a `sheet` of slides' diagnoses selects `slides`; otherwise it is `paper`.

    >>> compare("tiles/cases.csv", "grid", "recipe.toml", seeds=1).ranking.winner
    'tiny'
    """
    given = CompareOptions(**options)
    recipe = recipe or ("paper" if given.sheet is None else "slides")
    base = chosen_recipe(recipe, given).changed(compare=given.grid)
    if not METHODS[base.method].learner:
        raise InputError(
            f"compare ranks classifiers. For the {base.method} recipe, use train --folds."
        )
    variants, slides = _variants(base), {}
    if base.of_slides:
        claim_folder(output, KIND, VERSION)  # A slip in -o must not show only after the embedding.
        slides = _slides(cases, variants, given, workers, scheduler)
        dataset = next(iter(slides.values())).dataset
    else:
        dataset = load_dataset(cases, base.split, task=base.task, photographs=bool(base.photo))
    splits = [each for each in plan_splits(dataset, base.split, given.seed) if len(each.test)]
    for network in {variant.network for variant in variants.values()}:
        require_new_tests(network, dataset, splits)
    runs = _runs(variants, dataset, slides, splits, given.seed, Path(output).resolve() / "runs")
    with sole_use(output, KIND, VERSION) as folder:
        pending = [run for run in runs if not Outcome.saved(run.work, run.split)]
        with open_executor(1 if workers is None else workers, scheduler) as executor:
            seconds = _estimate(executor, dataset, pending)
            if given.estimate_only:
                return Comparison(folder, seconds)
            note(
                f"{len(pending):,} of {len(runs):,} runs are left: about {_duration(seconds)} on "
                "one worker. Stop at any time; the same command goes on."
            )
            failures = _carry_out(executor, dataset, pending, quiet=(workers or 1) > 1)
        outcomes = _finished(runs, len(splits))
        if not outcomes:
            raise TiletrialError(f"No variant finished all its folds. {failures[0]}")
        ranking = rank(dataset, outcomes, by_tile=base.split.by == "tile")
        for name in ("runs", "variants", "pairs"):
            write_csv(getattr(ranking, name), folder / f"{name}.csv")
        best, own = variants[ranking.winner], next(iter(outcomes[ranking.winner].values()))
        warnings = [
            *(
                slide_cautions(slides[best.network], best, own)
                if slides
                else cautions(dataset, base, own)
            ),
            *[_ONE_EPOCH] * (base.training.epochs == 1 and len(base.compare.schedules) > 1),
            *failures,
        ]
        write_report(comparison_report(dataset, base, ranking, warnings), folder)
        return Comparison(folder, seconds, ranking, failures)


def _variants(base: Recipe) -> dict[str, Recipe]:
    """Each variant's recipe, by its name."""
    grid, recipes, descends = base.compare, {}, "training" in METHODS[base.method].settings
    for model, method, optimizer, schedule in product(
        grid.models or [base.network.model],
        grid.methods or [base.method],
        grid.optimizers or [base.training.optimizer],
        grid.schedules or [base.training.schedule],
    ):
        # A cluster's workers have a working folder of their own.
        found = str(Path(model).resolve()) if any(Path(model).glob("*.safetensors")) else model
        name = f"{model} {optimizer} {schedule}" if descends else model
        if base.of_slides:
            name = f"{model} {method}" if grid.models else method
        training = {"optimizer": optimizer, "schedule": schedule}
        named = base.with_model(found) if grid.models else base.changed(network={"model": found})
        recipes[name] = named.changed(method=method, training=training)
    first = next(iter(recipes.values()))
    return recipes | {name: first.changed(**changes) for name, changes in grid.ablations.items()}


def _slides(
    source: Table,
    variants: dict[str, Recipe],
    given: CompareOptions,
    workers: int | None,
    scheduler: str | None,
) -> dict[Network, LabelledSlides]:
    """The slides as each encoder sees them."""
    recipes = {recipe.network: recipe for recipe in variants.values()}
    slides = {x: load_slides(source, own, given, workers, scheduler) for x, own in recipes.items()}
    if len({each.space for each in slides.values()}) < len(slides):
        raise InputError(
            "Two of these encoders would get the same features. To compare encoders, give the "
            "slides themselves, and not their feature files."
        )
    return slides


def _runs(
    variants: dict[str, Recipe],
    dataset: Dataset,
    slides: dict[Network, LabelledSlides],
    splits: list[Split],
    first_seed: int,
    folder: Path,
) -> list[_Run]:
    """All runs, seed by seed, so that an interrupted grid has advanced evenly."""

    @cache
    def start(network: Network) -> str:
        if slides:
            return slides[network].dataset.digest()
        return weights_digest(starting_encoder(network, 0))

    base, prepared = next(iter(variants.values())), []
    data = dataset.digest(base.metadata) if not slides else ""
    for name, recipe in variants.items():
        settings = recipe.model_dump(exclude={"name", "compare"})
        key = fingerprint(data, start(recipe.network), settings, first_seed)
        bags = slides[recipe.network].bags(recipe, folder / "samples") if slides else None
        prepared.append((name, recipe, key, bags))
    return [
        _Run(name, recipe, seed, split, folder / key / f"seed {seed}", bags)
        for seed in range(first_seed, first_seed + base.compare.seeds)
        for name, recipe, key, bags in prepared
        for split in splits
    ]


def _estimate(executor: Executor, dataset: Dataset, pending: list[_Run]) -> float:
    """Time a few steps of each network and optimiser, where the runs will take place."""
    counts = Counter(run.cost_class for run in pending)
    if counts:
        note("Timing a few steps of each network and optimiser.")
    for cost_class, run in {run.cost_class: run for run in pending}.items():
        executor.submit(_time, dataset, run, tag=cost_class)
    trials = {task.tag: task.result() for task in executor.finished()}
    return sum(shared + counts[kind] * each for kind, (shared, each) in trials.items())


def _carry_out(executor: Executor, dataset: Dataset, pending: list[_Run], quiet: bool) -> list[str]:
    for run in pending:
        executor.submit(quietly, quiet, _fit, dataset, run, tag=run)
    failures = []
    for done, task in enumerate(executor.finished(), start=1):
        try:
            task.result()
            note(f"Finished {done:,} of {len(pending):,}: {task.tag}")
        except TiletrialError as error:
            failures.append(f"Failed: {task.tag}. {error}")
            note(failures[-1])
    return failures


def _time(dataset: Dataset, run: _Run) -> tuple[float, float]:
    """The seconds that all runs like this one share, and those that each takes."""
    if run.bags:  # A fit of slides has no steps, so one is made, and kept.
        start = time.perf_counter()
        run.bags.prepare()
        prepared = time.perf_counter()
        _fit(dataset, run)
        return prepared - start, time.perf_counter() - prepared
    with _ONE_FIT_AT_A_TIME:
        return run.learner(dataset).seconds(run.split)


def _fit(dataset: Dataset, run: _Run) -> None:
    with _ONE_FIT_AT_A_TIME:
        if not run.bags:
            learner = run.learner(dataset)
            evaluate(learner, run.split)[1].save(learner, run.split)
        elif not Outcome.saved(run.work, run.split):
            kind = resolve_name(str(METHODS[run.recipe.method].learner))
            _, outcome = evaluate_slides(kind(dataset, run.bags, run.recipe, run.seed), run.split)
            run.work.mkdir(parents=True, exist_ok=True)
            outcome.write(run.work, run.split)


def _finished(runs: list[_Run], folds: int) -> dict[str, dict[int, list[Outcome]]]:
    """Outcomes by variant and seed, for the seeds that have all their folds."""
    by_seed: dict[tuple[str, int], list[Outcome]] = {}
    for run in runs:
        if outcome := Outcome.saved(run.work, run.split):
            by_seed.setdefault((run.variant, run.seed), []).append(outcome)
    finished: dict[str, dict[int, list[Outcome]]] = {}
    for (variant, seed), outcomes in by_seed.items():
        if len(outcomes) == folds:
            finished.setdefault(variant, {})[seed] = outcomes
    return finished


def _duration(seconds: float) -> str:
    for unit, length in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{seconds:.0f} seconds"
