"""What creation freezes: the protocol, the cases and the readers' codes."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import sqlalchemy as sa

from reader_study.limits import ENOUGH_CLUSTERS
from reader_study.study import database
from reader_study.study.protocol import Protocol, Reader
from reader_study.study.trail import sha256
from tiletrial_core.wording import counted

KIND = "study"
FORMAT_VERSION = 1
IMAGES = "images"
# The frozen protocol again, with every default spelt out, for people to read.
PROTOCOL_FILE = "protocol.json"


@dataclass(eq=False, slots=True)
class Case:
    """A case as the server knows it. Of all this, a browser gets pictures, scale and advice."""

    code: str
    name: str
    label: str
    practice: bool = False
    half: int = 0
    mpp: float | None = None
    advice: list[float] | None = None
    # Codes of its slide and patient, and its subgroups: safe to export.
    coded: dict[str, str] = field(default_factory=dict)
    # Real names and place on the slide: for the coordinator's key only.
    private: dict[str, str] = field(default_factory=dict)
    # tile, surroundings or explanation -> file name and SHA-256
    pictures: dict[str, list[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Setup:
    study_id: str
    protocol: Protocol
    classes: list[str]
    positive: str | None
    primary_endpoint: str | None
    reader_codes: list[str]
    cases: list[Case]
    notes: list[str]

    @cached_property
    def readers(self) -> dict[str, Reader]:
        """By code, in the protocol's order."""
        return dict(zip(self.reader_codes, self.protocol.everyone, strict=True))

    @cached_property
    def counted_cases(self) -> list[Case]:
        return [case for case in self.cases if not case.practice]

    @property
    def weaknesses(self) -> list[str]:
        """What the report will say of too few patients or slides, while that can be put right."""
        named = (x for x in ("patient", "slide") if any(case.coded.get(x) for case in self.cases))
        unit = next(named, "")
        if self.protocol.labelling or not unit:
            return []
        owners = defaultdict(set)
        for case in self.counted_cases:
            owners[case.label].add(case.coded[unit] or case.coded.get("slide") or case.code)
        found = [
            f"Every case of class {label} comes from one {unit}, so the AUC will have no test."
            for label, own in owners.items()
            if len(own) == 1
        ]
        if (count := len(set().union(*owners.values()))) < ENOUGH_CLUSTERS:
            found.append(
                f"The cases come from only {counted(count, unit)}, so the study can show little "
                "however many are read. `tiletrial power` tells how many it needs."
            )
        return found

    def documents(self) -> dict[str, str]:
        plain = ("study_id", "classes", "positive", "primary_endpoint", "reader_codes", "notes")
        return {
            "protocol": self.protocol.model_dump_json(indent=2),
            "cases": json.dumps([_fields(case, Case.__slots__) for case in self.cases]),
            "study": json.dumps(_fields(self, plain)),
        }

    @classmethod
    def from_documents(cls, documents: dict[str, str]) -> "Setup":
        return cls(
            protocol=Protocol.model_validate_json(documents["protocol"]),
            cases=[Case(**case) for case in json.loads(documents["cases"])],
            **json.loads(documents["study"]),
        )


def stored_documents(connection: sa.Connection) -> dict[str, str]:
    return {row.name: row.content for row in connection.execute(sa.select(database.setup))}


def store_documents(connection: sa.Connection, documents: dict[str, str]) -> None:
    """Make the tables in an empty database and put the set-up in, with no trail yet."""
    database.migrate(connection)
    rows = [{"name": name, "content": content} for name, content in documents.items()]
    connection.execute(database.setup.insert(), rows)
    connection.execute(database.head.insert(), {"number": 0, "hash": ""})


def document_hashes(documents: dict[str, str]) -> dict[str, str]:
    return {name: sha256(content) for name, content in documents.items()}


def _fields(source: object, names: Iterable[str]) -> dict[str, object]:
    return {name: getattr(source, name) for name in names}
