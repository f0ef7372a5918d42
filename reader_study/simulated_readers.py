"""Simulated readers, who rate a study through the same reading room as people."""

import math
import zlib
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from reader_study.answers import Number, Part
from reader_study.study import Study
from reader_study.study.design.questions.question import Question
from reader_study.study.design.schedule import Step
from reader_study.study.design.setup import Setup
from reader_study.study.tracks.views import Rows
from tiletrial_core.errors import InputError
from tiletrial_core.names import AIDED

# A reader defers when their impression of the case itself, in SDs, is this far out.
_DOUBT = 1.5


def simulate_readers(study: Study, seed: int = 0) -> None:
    """Give every rating that is due. Any benefit of the model is assumed here, not found.

    Each reader sees the truth through noise, part of which all readers share. When aided, they
    add the model's log-probabilities to their own impression, or move their grade or number
    towards its advice, as far as they trust it. A case without a truth gets a random one.
    """
    if not study.setup.protocol.simulated:
        raise InputError(
            f"{study.folder} is a real study. Only a rehearsal (`study create --rehearsal`), or "
            "one whose protocol says simulated = true, may take simulated ratings."
        )
    # An adjudicator comes last, when there is something to settle.
    for code in sorted(study.setup.readers, key=lambda code: bool(study.schedule.awaited(code))):
        random = _generator(seed, code)
        reader = _Reader(
            study.setup, code, seed, random.uniform(0.9, 1.7), random.uniform(0.08, 0.25)
        )
        room = study.room(code)
        while due := room.due():
            ticket, step = due
            seconds = random.lognormal(2 if step.arm == AIDED else 2.2, 0.4)
            room.answer(ticket, reader.answers(step), seconds, _track(study, step, seconds, random))


class _Reader(NamedTuple):
    setup: Setup
    code: str
    seed: int
    skill: float
    trust: float

    def answers(self, step: Step) -> dict[str, dict[str, float] | float | str]:
        given: dict[str, dict[str, float] | float | str] = {}
        for name, question in self.setup.form.questions.items():
            parent = given.get(question.when.question) if question.when else None
            if not question.when or (not isinstance(parent, dict) and question.when.holds(parent)):
                given[name] = self._answer(question, step)
        return given

    def _answer(self, question: Question, step: Step) -> dict[str, float] | float | str:
        setup, name = self.setup, question.name
        may_doubt = question.defer or question.type == "text"
        doubt = abs(self._noise(step, 1, name, "doubt")[0]) if may_doubt else 0
        if question.type == "text":
            return "A simulated comment." if question.required or doubt > _DOUBT else ""
        truth = setup.truths_of(step.case).get(name)
        advice = setup.advice_on(step.case).get(name) if step.arm == AIDED else None
        if question.defer and doubt > _DOUBT + self.trust * (advice is not None):
            return question.defer[0]
        if question.type in ("grade", "number"):
            return self._on_a_scale(question, step, truth, advice)
        return self._among_classes(question, step, truth, advice)

    def _among_classes(
        self, question: Question, step: Step, truth: Part | None, advice: Part | None
    ) -> dict[str, float] | float | str:
        is_listed = bool(self.setup.protocol.questions)
        classes = question.options if is_listed else self.setup.classes
        if truth is None:
            truth = classes[int(self._chance(question, step) * len(classes))]
        evidence = self.skill * self._plainness(question, step) * (np.array(classes) == truth)
        evidence += self._noise(step, len(classes), *[question.name] * is_listed)
        if advice is not None:
            is_name = isinstance(advice, str)
            scores = 100 * (np.array(classes) == advice) if is_name else question.scores(advice)
            evidence += self.trust * np.log(np.array(scores) + 1)
        if question.type == "choice":
            return classes[int(evidence.argmax())]
        percentages = dict(zip(classes, (100 * softmax(evidence)).round().tolist(), strict=True))
        is_scale = self.setup.form.type_of(question).kind == "scale"
        return percentages[str(question.positive)] if is_scale else percentages

    def _plainness(self, question: Question, step: Step) -> int:
        """A case that lies three grades from benign is seldom called so."""
        truths = self.setup.truths_of(step.case)
        distances = [
            abs(x.options.index(str(truths[x.name])) - x.options.index(x.otherwise))
            for x in self.setup.form.coded
            if x.when and x.when.question == question.name and x.name in truths
            if x.type == "grade" and isinstance(x.otherwise, str)
        ]
        return max([1, *distances])

    def _on_a_scale(
        self, question: Question, step: Step, truth: Part | None, advice: Part | None
    ) -> float | str:
        kind, grades = question.answer_type, question.options
        scale = kind if isinstance(kind, Number) else Number(most=len(grades) - 1, step=1)

        def number(part: Part | None) -> float | None:
            is_grade = isinstance(part, str) and part in grades
            return (
                grades.index(str(part)) if is_grade else part if isinstance(part, float) else None
            )

        span, seen, advised = scale.most - scale.least, number(truth), number(advice)
        if seen is None:
            seen = scale.least + span * self._chance(question, step)
        spread = 0.8 if grades else span / 8
        seen += float(self._noise(step, 1, question.name)[0]) * spread / self.skill
        if advised is not None:
            seen += 2 * self.trust * (advised - seen)
        unit = scale.step or span / 1000
        steps = min(max(round((seen - scale.least) / unit), 0), math.floor(span / unit + 1e-9))
        return grades[steps] if grades else min(round(scale.least + steps * unit, 9), scale.most)

    def _chance(self, question: Question, step: Step) -> float:
        return _generator(self.seed, step.case.code, question.name, "truth").random()

    def _noise(self, step: Step, size: int, *of: str) -> np.ndarray:
        """How hard the case is for all, how it strikes this reader, and how it does this time."""
        sources = {(): 0.7, (self.code,): 0.6, (self.code, step.arm, str(step.repeat)): 0.35}
        return np.sum(
            [
                _generator(self.seed, step.case.code, *key, *of).normal(0, spread, size)
                for key, spread in sources.items()
            ],
            axis=0,
        )


def _track(study: Study, step: Step, seconds: float, random: np.random.Generator) -> Rows:
    if not step.case.medium.slides:
        return ()
    from reader_study.study.tracks.reads import maps_of
    from reader_study.study.tracks.simulated import simulated_track

    return simulated_track(maps_of(study.folder, step.case), seconds, step.arm == AIDED, random)


def _generator(seed: int, *names: str) -> np.random.Generator:
    return np.random.default_rng([seed, *(zlib.crc32(name.encode()) for name in names)])
