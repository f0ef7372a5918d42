"""Who made a reference standard. They know its truth, and so may not be tested against it."""

import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple, Self

from reader_study.study.design.protocol import Reader
from reader_study.study.storage.chain import sha256

# The column in which a labelling study's case table says whose work it is.
PANEL_COLUMN = "reference_panel"
_CELL = re.compile(r"([0-9a-f]{8}) (adjudicator|majority|median) (\d+)((?: [0-9a-f]{8})*)")
_TITLES = {"dr", "prof", "professor", "mr", "mrs", "ms", "med", "md", "dds", "dmd", "bds", "mbbs"}
_TITLES |= {"phd", "msc", "frcpath"}


class Panel(NamedTuple):
    """`marks` are short hashes of the members' names and addresses, salted with the `study`."""

    study: str
    rule: str
    size: int
    marks: tuple[str, ...]

    @classmethod
    def of(cls, study: str, rule: str, size: int, members: Iterable[Reader]) -> Self:
        marks = {mark for member in members for mark in _marks(study, member, True)}
        return cls(study, rule, size, tuple(sorted(marks)))

    @classmethod
    def from_cell(cls, cell: str) -> Self | None:
        found = _CELL.fullmatch(cell)
        return cls(found[1], found[2], int(found[3]), tuple(found[4].split())) if found else None

    @property
    def cell(self) -> str:
        return " ".join([self.study, self.rule, str(self.size), *self.marks])

    def includes(self, reader: Reader) -> bool:
        return not _marks(self.study, reader, False).isdisjoint(self.marks)

    def __str__(self) -> str:
        how = f"the {self.rule} of a panel of {self.size}"
        if self.rule == "adjudicator":
            how = f"{self.size} independent labellers, and an adjudicator where they differed"
        return f"The reference comes from labelling study {self.study}: {how}."


def _key(name: str) -> str:
    """The key under which `Dr. Ann Müller` and `Muller, Ann, MD` are one person."""
    letters = (x for x in unicodedata.normalize("NFKD", name) if not unicodedata.combining(x))
    words = re.findall(r"\w+", re.sub(r"\b(m|ph)\.d\b", "md", "".join(letters).casefold()))
    return " ".join(sorted(word for word in words if word not in _TITLES) or words) or name


def _initialled(key: str) -> set[str]:
    """Shorter ways to write a name, any word of which may be the surname: `a lee`, `ann l`."""
    words = key.split()
    if not all(word.isalpha() for word in words):
        return set()
    forms = [[x if x == kept else x[0] for x in words] for kept in words if len(kept) > 1]
    forms.append([word for word in words if len(word) > 1])
    return {" ".join(sorted(form)) for form in forms if len(form) > 1} - {key}


def _marks(study: str, person: Reader, is_member: bool) -> set[str]:
    """A short form matches a name that was written so, but never another name's short form."""
    key = _key(person.name)
    short = (
        {f"~{form}" for form in _initialled(key)} if is_member else {f"~{key}", *_initialled(key)}
    )
    keys = (key, (person.email or "").strip().casefold(), *short)
    return {sha256(f"{study}/{key}")[:8] for key in keys if key}
