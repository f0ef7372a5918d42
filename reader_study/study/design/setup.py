"""What creation freezes: the protocol, the cases and the readers' codes."""

import json
import secrets
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self

from reader_study.answers import Part, Value
from reader_study.limits import ENOUGH_CLUSTERS
from reader_study.study.design.panel import Panel
from reader_study.study.design.protocol import NO_CELLS, Protocol, Reader, several_names
from reader_study.study.design.questions.consensus import Settled, settle
from reader_study.study.design.questions.form import BareForm, Form
from reader_study.study.design.questions.question import MAX_NAME, Question, Truth
from reader_study.study.media.medium import Medium, Picture, medium_from_json, medium_to_json
from reader_study.study.storage.layout import FORMAT_VERSION
from tiletrial_core.errors import InputError
from tiletrial_core.names import choose
from tiletrial_core.wording import counted

_REHEARSAL = (
    "This is a rehearsal, with stand-in readers and no washout, and says nothing about the model. "
    "Whoever reads in it has seen the cases, and should not read in the real study."
)


def new_study_id() -> str:
    return secrets.token_hex(4)


@dataclass(eq=False, slots=True)
class Case:
    """A case as the server knows it. Of all this, a browser gets its medium and advice.

    With a list of questions, `truths` and `suggestions` take the place of `label` and `advice`.
    """

    code: str
    name: str
    label: str
    practice: bool = False
    half: int = 0
    advice: list[float] | None = None
    # Codes of its slide and patient, and its subgroups: safe to export.
    coded: dict[str, str] = field(default_factory=dict)
    # Real names and place on the slide: for the coordinator's key only.
    private: dict[str, str] = field(default_factory=dict)
    medium: Medium = field(default_factory=Picture)
    truths: dict[str, Part] = field(default_factory=dict)
    suggestions: dict[str, Part] = field(default_factory=dict)

    def to_json(self) -> dict[str, object]:
        keys = (key for key in _PLAIN_CASE_KEYS if key not in _BY_QUESTION or getattr(self, key))
        return _fields(self, keys) | medium_to_json(self.medium)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Case":
        plain = {key: stored[key] for key in _PLAIN_CASE_KEYS if key in stored}
        return cls(**plain, medium=medium_from_json(stored))


_PLAIN_CASE_KEYS = [each.name for each in fields(Case) if each.name != "medium"]
_BY_QUESTION = ("truths", "suggestions")


@dataclass(frozen=True)
class Setup:
    """`format` is the one in which the study was created. `panels` are cells of `Panel`."""

    study_id: str
    protocol: Protocol
    classes: list[str]
    positive: str | None
    primary_endpoint: str | None
    reader_codes: list[str]
    cases: list[Case]
    notes: list[str]
    format: int = FORMAT_VERSION
    rehearsal: bool = False
    panels: list[str] = field(default_factory=list)

    @cached_property
    def readers(self) -> dict[str, Reader]:
        """By code, in the protocol's order."""
        return dict(zip(self.reader_codes, self.protocol.everyone, strict=True))

    @cached_property
    def form(self) -> Form:
        """What readers are asked about each case."""
        if self.protocol.questions:
            return Form(self.protocol.questions)
        labelling = self.protocol.labelling
        return BareForm([*self.classes, *[NO_CELLS] * labelling], labelling, self.positive)

    @cached_property
    def primary_question(self) -> Question:
        return self.protocol.primary or self.form.coded[0]

    def truths_of(self, case: Case) -> Mapping[str, Part]:
        """By question. One whose truth is unknown is missing."""
        if self.protocol.questions:
            return case.truths
        return {BareForm.NAME: case.label} if case.label else {}

    def advice_on(self, case: Case) -> Mapping[str, Part]:
        """By question. One without advice is missing."""
        return {BareForm.NAME: case.advice} if case.advice else case.suggestions

    def truth_of(self, case: Case, question: str | None = None) -> Truth | None:
        """The truth of this question, or of the primary one."""
        truth = self.truths_of(case).get(self.question(question).name)
        return None if isinstance(truth, list) else truth

    def question(self, name: str | None) -> Question:
        """The question that a user means, or without a name the primary one."""
        if name is None:
            return self.primary_question
        names = [question.name for question in self.form.coded]
        return self.form.questions[choose(name, names, "question", "The study")]

    def corrected_case(self, case: Case, text: str, question: str | None = None) -> Case:
        """The case with another truth, which is refused unless the question allows it."""
        asked = self.question(question)
        if asked.truth is False:
            raise InputError(f"{asked.name} has no truth in this study, so none can be corrected.")
        truth = asked.truth_from(text)
        if self.protocol.questions:
            return replace(case, truths=case.truths | {asked.name: truth})
        return replace(case, label=str(truth))

    def settled(
        self, panel: Sequence[Value | None], verdict: Value | None = None
    ) -> dict[str, Settled]:
        """A case's reference by question, from each labeller's answer and the adjudicator's."""
        *parts, last = (None if x is None else self.form.parts(x) for x in (*panel, verdict))
        return settle(self.form, self.protocol.rule, parts, last)

    def is_disputed(self, panel: Sequence[Value | None]) -> bool:
        """Whether two labellers or more have answered, and leave something to the adjudicator."""
        given = [answer for answer in panel if answer is not None]
        if len(given) < 2 or (isinstance(given[0], str) and panel.count(given[0]) == len(panel)):
            return False
        return any(x.basis == "unsettled" for x in self.settled(panel).values())

    @cached_property
    def reference_panels(self) -> list[Panel]:
        return [panel for cell in self.panels if (panel := Panel.from_cell(cell))]

    @cached_property
    def _named_panel(self) -> Panel:
        named = [Reader(name=name) for name in self.protocol.reference_panel]
        return Panel.of(self.study_id, "named", len(named), named)

    def on_panel(self, reader: Reader) -> bool:
        """Whether this person helped to make the reference."""
        return any(panel.includes(reader) for panel in (self._named_panel, *self.reference_panels))

    def refuse_panel_member(self, reader: Reader) -> None:
        if self.on_panel(reader) and not self.protocol.panel_may_read:
            raise InputError(
                f"{reader.name!r} helped to make this study's reference, and would be judged "
                "against their own answers. Choose another reader. A protocol can allow it with "
                "panel_may_read = true, which the report then prints."
            )

    @cached_property
    def cases_by_code(self) -> dict[str, Case]:
        return {case.code: case for case in self.cases}

    @cached_property
    def counted_cases(self) -> list[Case]:
        return [case for case in self.cases if not case.practice]

    @cached_property
    def clusters(self) -> tuple[str, list[str]]:
        """Whether cases share a "patient", a "slide" or neither (""), and each counted one's."""
        named = (x for x in ("patient", "slide") if any(case.coded.get(x) for case in self.cases))
        unit = next(named, "")
        return unit, [
            c.coded.get(unit) or c.coded.get("slide") or c.code for c in self.counted_cases
        ]

    @property
    def weaknesses(self) -> list[str]:
        """Likely slips, and what the report will hold against the study, while it can change."""
        found = [
            f"{reader.name!r} is one reader, with one link. Give each person an entry of their own."
            for reader in self.protocol.everyone
            if several_names(reader.name)
        ]
        primary = self.primary_question
        if primary.advice is False and any(each.advice for each in self.form.coded):
            found.append(
                f"Aided readers get no advice on the primary question, {primary.name}. If the "
                'model has some, name its column, as in advice = "COLUMN".'
            )
        unit, clusters = self.clusters
        if not (self.primary_endpoint and unit):
            return found
        owners = defaultdict(set)
        for case, cluster in zip(self.counted_cases, clusters, strict=True):
            owners[self.truth_of(case)].add(cluster)
        found += [
            f"Every case of class {label} comes from one {unit}, so the AUC will have no test."
            for label, own in owners.items()
            if len(own) == 1 and label and primary.type == "confidence"
        ]
        if (count := len(set(clusters))) < ENOUGH_CLUSTERS:
            found.append(
                f"The cases come from only {counted(count, unit)}, so the study can show little "
                "however many are read. `tiletrial power` tells how many it needs."
            )
        return found

    def as_rehearsal(self) -> "Setup":
        """Another study of the same cases, to which no real reader can be invited."""
        people = [
            reader.model_copy(update={"name": f"Stand-in {number}", "email": None})
            for number, reader in enumerate(self.protocol.everyone, 1)
        ]
        changes = {
            "title": f"Rehearsal: {self.protocol.title}"[:MAX_NAME],
            "simulated": True,
            "reference_panel": [],
            "washout_days": 0.0,
            "readers": people[: len(self.protocol.readers)],
            "adjudicator": self.protocol.adjudicator and people[-1],
        }
        return replace(
            self,
            study_id=new_study_id(),
            protocol=self.protocol.model_copy(update=changes),
            notes=[_REHEARSAL, *self.notes],
            rehearsal=True,
        )

    @property
    def protocol_document(self) -> str:
        return self.protocol.model_dump_json(indent=2)

    def documents(self) -> dict[str, str]:
        plain = (each.name for each in fields(self) if each.name not in ("protocol", "cases"))
        return {
            "protocol": self.protocol_document,
            "cases": json.dumps([case.to_json() for case in self.cases]),
            "study": json.dumps(_fields(self, plain)),
        }

    @classmethod
    def from_documents(cls, documents: dict[str, str]) -> Self:
        return cls(
            protocol=Protocol.model_validate_json(documents["protocol"]),
            cases=[Case.from_json(case) for case in json.loads(documents["cases"])],
            **{"format": 1} | json.loads(documents["study"]),
        )


def _fields(source: object, names: Iterable[str]) -> dict[str, object]:
    return {name: getattr(source, name) for name in names}
