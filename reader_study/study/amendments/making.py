"""Check amendments against the study as it stands, and record them."""

import difflib
import secrets
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

from reader_study.study.amendments.corrections import corrections
from reader_study.study.amendments.options import Changes, Newcomer
from reader_study.study.design.amendments import amended, with_reader
from reader_study.study.design.plan import SEQUENCES, seat_blocks
from reader_study.study.design.protocol import MAX_READERS, Reader, readers_from_lines
from reader_study.study.design.setup import Case, Setup
from reader_study.study.records import OPERATOR, Records
from reader_study.study.storage import events
from tiletrial_core.errors import InputError
from tiletrial_core.names import name_key
from tiletrial_core.settings import validated
from tiletrial_core.wording import counted, few

MAX_INSTRUCTIONS = 20_000


def make(study: Records, changes: Changes, by: str, seen: int | None) -> range:
    """Returns the places of the new amendments among all of the study's."""
    study.check_trail()
    with study.trail.writing() as record:
        before = len(study.ledger.amendments)
        if seen not in (None, before):
            raise InputError(
                "The study was amended while you were filling this in, so nothing more was "
                "changed. Look at the list of amendments, then try again if need be."
            )
        made = _Amending(study, changes).checked()
        for event in made:
            record(by, event)
    return range(before, before + len(made))


class _Amending:
    """Each change is checked against `setup`, which has the ones before it."""

    def __init__(self, study: Records, changes: Changes) -> None:
        self.setup, self.plan, self.ledger = study.setup, study.plan, study.ledger
        self.study, self.changes = study, changes
        self.grounds = changes.reason, study.answer_count
        self.leaving: set[str] = set()

    def checked(self) -> list[events.Amendment]:
        made = []
        for event in self._events():
            self.setup, self.plan = amended(self.setup, self.plan, [event])
            made.append(event)
        self._require_analysable()
        return made

    def _events(self) -> Iterator[events.Amendment]:
        changes = self.changes
        if self.ledger.closing and (
            changes.add_reader or changes.replace_reader or changes.instructions is not None
        ):
            raise InputError("The study has closed, so its readers and instructions are final.")
        for old, new in (changes.replace_reader or {}).items():
            yield self._replacement(old, new)
        for newcomer in changes.add_reader:
            yield from map(self._addition, _readers(newcomer))
        for case, labels in self._labels_by_case().items():
            for question, was, now in corrections(self.setup, case, labels):
                yield events.ReferenceCorrected(*self.grounds, case.code, question, was, now)
        for case in dict.fromkeys([self._case(name) for name in changes.exclude_case]):
            yield self._exclusion(case)
        if changes.instructions is not None:
            yield self._rewording(changes.instructions)

    def _addition(self, reader: Reader) -> events.ReaderAdded:
        if self.setup.protocol.adjudicator:
            raise InputError(
                "The adjudicator settles what these labellers disagree on, so their number is "
                "fixed. Replace one of them instead."
            )
        code, keys = self._admitted(reader)
        return self._seated(events.ReaderAdded(*self.grounds, code, self._free_seat(), keys, []))

    def _replacement(self, old: str, new: Newcomer) -> events.ReaderAdded:
        leaver, readers = self._reader(old), _readers(new)
        work, name = self.ledger.work[leaver], self.setup.readers[leaver].name
        if work.replaced_by or leaver in self.leaving:
            raise InputError(f"{name} has already been replaced.")
        if len(readers) != 1:
            raise InputError(f"Name one person to replace {name}.")
        discard = self.changes.discard or work.discarded
        if self.setup.protocol.labelling and work.done and not discard:
            raise InputError(
                f"Whoever replaces {name} labels every case afresh, since a seat has one voice in "
                f"the reference. Pass --discard to leave out their {counted(work.done, 'label')}."
            )
        self.leaving.add(leaver)
        (code, keys), seat = self._admitted(readers[0]), self.setup.seat_of(leaver) % SEQUENCES
        event = events.ReaderReplaced(*self.grounds, code, seat, keys, [], leaver, discard)
        return self._seated(event)

    def _admitted(self, reader: Reader) -> tuple[str, dict[str, events.Attribute]]:
        """A code that no name in the study could be taken for, and the reader's keys."""
        readers = self.setup.readers
        names = (OPERATOR, *self.ledger.staff, *readers, *(each.name for each in readers.values()))
        taken = set(map(name_key, names))
        if name_key(reader.name) in taken:
            raise InputError(f"{reader.name!r} is already a name in this study.")
        if not reader.name.isprintable():
            raise InputError(f"{reader.name!r} cannot be the name of a reader.")
        self.setup.refuse_panel_member(reader)
        if len(readers) >= MAX_READERS:
            raise InputError(f"A study can have at most {MAX_READERS} readers.")
        taken.add(name_key(reader.name))
        free = [f"R{n}" for n in range(100, 1000) if name_key(f"R{n}") not in taken]
        return secrets.choice(free), reader.model_dump(exclude_none=True)

    def _seated(self, event: events.ReaderAdded) -> events.ReaderAdded:
        blocks = seat_blocks(with_reader(self.setup, event), self.plan, event.seat, event.code)
        return replace(event, blocks=blocks)

    def _free_seat(self) -> int:
        """The first arm, and then the first half, that the fewest complete readers will have."""
        held = Counter(
            self.setup.seat_of(code) % SEQUENCES
            for code in self.setup.reader_codes
            if self._will_complete(code)
        )
        return min(
            range(SEQUENCES),
            key=lambda seat: (held[seat] + held[seat ^ 2], held[seat], held[seat ^ 1]),
        )

    def _will_complete(self, code: str) -> bool:
        work = self.ledger.work[code]
        if work.discarded or work.replaced_by or code in self.leaving:
            return False
        return not (work.withdrawn and self.study.schedule.remaining(code))

    def _exclusion(self, case: Case) -> events.CaseExcluded:
        answers = sorted(self.ledger.all_answers().items())
        lost = {reader: count for reader, own in answers if (count := len(own.on(case.code)))}
        return events.CaseExcluded(*self.grounds, case.code, lost)

    def _labels_by_case(self) -> dict[Case, dict[str, str]]:
        """The new labels of each case, by question."""
        if self.changes.correct_label and self.setup.protocol.labelling:
            raise InputError("A labelling study makes a reference, and has none to correct.")
        found: dict[Case, dict[str, str]] = defaultdict(dict)
        for name, given in (self.changes.correct_label or {}).items():
            case, asked = self._case_and_question(str(name))
            for question, label in (
                given.items() if isinstance(given, Mapping) else [(asked, given)]
            ):
                question = self.setup.question(question).name
                if found[case].setdefault(question, str(label)) != str(label):
                    raise InputError(f"Case {case.code} was given two different references.")
        return found

    def _case_and_question(self, given: str) -> tuple[Case, str | None]:
        case, colon, question = given.rpartition(":")
        names = [name_key(each.name) for each in self.setup.form.coded]
        is_a_name = any(each.name == given for each in self.setup.cases)
        if colon and name_key(question) in names and not is_a_name:
            return self._case(case), question
        return self._case(given), self.changes.question

    def _rewording(self, instructions: str) -> events.InstructionsReworded:
        if instructions.strip() == self.setup.protocol.instructions.strip():
            raise InputError("The instructions already read like that.")
        if len(instructions) > MAX_INSTRUCTIONS:
            raise InputError(f"Keep the instructions under {MAX_INSTRUCTIONS:,} characters.")
        readable = instructions.encode(errors="replace").decode()
        return events.InstructionsReworded(*self.grounds, readable)

    def _require_analysable(self) -> None:
        before, after = self.study.setup, self.setup
        if len(after.counted_cases) < min(2, len(before.counted_cases)):
            raise InputError("That would leave fewer than two cases.")
        for question in () if after.protocol.labelling else after.form.coded:
            is_primary = question.name == after.primary_question.name
            if question.type != "confidence" and not (question.type == "choice" and is_primary):
                continue
            if emptied := _classes(before, question.name) - _classes(after, question.name):
                raise InputError(
                    f"That would leave no case of {few(sorted(emptied))}, and the study could not "
                    "be analysed as its protocol says."
                )

    def _reader(self, name: str) -> str:
        readers = self.setup.readers
        for code, reader in readers.items():
            if name_key(name) in (name_key(code), name_key(reader.name)):
                return code
        names = few(reader.name for reader in readers.values())
        raise InputError(f"No reader in this study is called {name!r}. Try: {names}.")

    def _case(self, given: str) -> Case:
        cases, (kind, _, rest) = self.setup.cases, given.strip().partition(":")
        named = [case for case in cases if case.name == given.strip()]
        coded = [case for case in cases if case.code == given.strip().upper()]
        if kind in ("code", "name") and not named:
            named = [case for case in cases if getattr(case, kind) == rest]
        if named and coded and named != coded:
            raise InputError(
                f"{given} is one case's name and another's code. Write name:{named[0].name} or "
                f"code:{coded[0].code}."
            )
        if not (found := named or coded):
            near = difflib.get_close_matches(given, [case.name for case in cases[:5000]], 1, 0.8)
            raise InputError(
                f"This study has no case {given!r}. {f'Is it {near[0]!r}? ' if near else ''}Give "
                "its name in the case table, or its code: `study export --what key` lists both."
            )
        if found[0].code in self.setup.excluded:
            raise InputError(f"Case {found[0].code} has already been excluded.")
        return found[0]


def _classes(setup: Setup, question: str) -> set[str]:
    truths = (setup.truths_of(case).get(question) for case in setup.counted_cases)
    return {truth for truth in truths if isinstance(truth, str)}


def _readers(newcomer: Newcomer) -> list[Reader]:
    given = [newcomer] if isinstance(newcomer, Mapping) else readers_from_lines(newcomer)
    if not given:
        raise InputError("Give the new reader's name.")
    return [validated(Reader, keys, "The new reader") for keys in given]
