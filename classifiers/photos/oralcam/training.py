"""`train` with the `oralcam` recipe: from photographs and annotations to a model folder."""

import shutil

import pandas as pd

from classifiers.inference.training_folder import (
    TrainingJob,
    TrainingResult,
    retire_earlier_model,
    seen_in_tests,
    write_tests,
)
from classifiers.learners.lineage import require_new_tests
from classifiers.learners.pretrained import starting_encoder, weights_digest
from classifiers.models.model import CARD_FILE
from classifiers.photos.oralcam.annotations.matching import Problem, listed
from classifiers.photos.oralcam.data.examples import load_examples, plan
from classifiers.photos.oralcam.data.guide import BUILT_IN_GUIDE, GUIDE_FILE, read_guide
from classifiers.photos.oralcam.model.examiner import KIND, VERSION
from classifiers.photos.oralcam.model.fitting import Fitter
from classifiers.photos.oralcam.model.network import starting_backbone
from classifiers.photos.oralcam.results.cautions import data_cautions, result_cautions
from classifiers.photos.oralcam.results.evaluation import evaluate
from classifiers.photos.oralcam.results.report import examination_report
from classifiers.photos.oralcam.results.run import Run
from classifiers.photos.oralcam.tables import score_table, write_boxes, write_explanations
from tiletrial_core.errors import InputError
from tiletrial_core.progress import note
from tiletrial_core.report import write_report
from tiletrial_core.tables.sheets import write_csv

PROBLEMS_FILE = "annotation_problems.csv"


def train_examiner(job: TrainingJob) -> TrainingResult:
    """Train both stages, and test on held-out photographs.

    `metrics` has `auc_<condition>`, `map50`, `map50_95`, and the `auc_gain` from priors. With
    `_alone` after its name, a figure is for the same photographs without their priors.
    """
    recipe, seed = job.recipe, job.options.seed
    if recipe.task or recipe.metadata:
        raise InputError(
            "The oralcam recipe takes no --task or --metadata. Name the case table's columns "
            "label_<condition> and answer_<question> instead."
        )
    examples = load_examples(job.cases, job.options.annotations, recipe, read_guide())
    if problems := examples.annotations.problems if examples.annotations else []:
        note(f"Problems in the annotations, all listed in {PROBLEMS_FILE}:{listed(problems)}")
    splits, split_words = plan(examples, recipe.split, seed)
    require_new_tests(recipe.network, examples.dataset, splits)
    encoder = starting_encoder(recipe.network, seed)
    start = starting_backbone(encoder, recipe.oralcam.channels, seed)
    hashes = {"data": examples.digest(), "starting_weights": weights_digest(encoder)}
    with job.claimed(KIND, VERSION, hashes) as work:
        write_csv(pd.DataFrame(problems, columns=list(Problem._fields)), job.folder / PROBLEMS_FILE)
        fitters = (Fitter(examples, split, recipe, seed, work) for split in splits)
        outcomes = [evaluate(fitter, start, hashes) for fitter in fitters]
        return _publish(job, Run(recipe, splits, split_words, outcomes))


def _publish(job: TrainingJob, run: Run) -> TrainingResult:
    examples, rows, findings = run.examples, run.with_priors.rows, run.with_priors.findings
    dataset, card, folder = examples.dataset, run.card, job.folder
    cautions = [*data_cautions(run), *result_cautions(run)]
    report = examination_report(run, job.settings, cautions)
    cases = dataset.cases.iloc[rows].assign(label="")

    retire_earlier_model(folder / CARD_FILE)
    pictures = None
    if job.options.explain:
        pictures = write_explanations(dataset.paths(rows), dataset.hashes[rows], findings, folder)
    seen = seen_in_tests(dataset, run.splits, [x.examiner.card.trained_on for x in run.outcomes])
    scores = score_table(card, cases, findings, run.with_priors.truth, seen[rows], pictures)
    write_tests(folder, cases, scores)
    write_boxes(card, cases, examples.sizes[rows], findings, folder / "test_boxes.json")
    job.write_splits(dataset, ["patient"], {split.name: split.parts for split in run.splits})
    write_report(report, folder)
    if not (folder / GUIDE_FILE).exists():  # A team's own wording outlives a new training run.
        shutil.copyfile(BUILT_IN_GUIDE, folder / GUIDE_FILE)
    run.outcomes[-1].examiner.save(folder)
    return TrainingResult(folder, card.conditions, scores, run.metrics(), cautions, run.finding())
