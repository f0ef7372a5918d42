"""The studies that one server offers, and who is asking for them."""

import re
import secrets
import threading
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from reader_study.study.access import (
    OPERATOR,
    Access,
    Person,
    invitation_link,
    remember_url,
    study_id_of,
)
from reader_study.study.room import Room
from reader_study.study.session_state import SessionState
from reader_study.study.storage.chain import sha256
from reader_study.study.storage.layout import KIND
from reader_study.study.study import Study, open_study
from tiletrial_core.errors import InputError, TiletrialError
from tiletrial_core.folders import folder_kind
from tiletrial_core.progress import note

CREATED_STUDIES = "tiletrial-studies"
_THE_OPERATOR = Person(OPERATOR, OPERATOR, "coordinator")


class Visitor(NamedTuple):
    """Someone signed in.

    An invitation opens one study, and those that its holder made; the operator has them all.
    """

    person: Person
    studies: list[Study]
    state: SessionState

    @property
    def is_operator(self) -> bool:
        return self.person.code == OPERATOR

    @property
    def coordinates(self) -> bool:
        return self.person.role == "coordinator"

    @property
    def reads(self) -> bool:
        return self.person.role == "reader"

    def exports(self, study: Study) -> list[str]:
        """What they may download from one of their studies just now."""
        with study.trail.reading():
            released = study.ledger.closing and not self.reads
        tracks = ["tracks"] if study.setup.cases[0].medium.slides else []
        coded = ["results", *tracks, "audit"] if released else []
        texts = ["texts"] * any(each.type == "text" for each in study.setup.protocol.questions)
        private = ["identified", *texts, "full-audit"] if released else []
        return [*coded, *private, "flags", "key"] if self.coordinates else coded

    def room(self) -> Room:
        """A reader's own, or a stand-in's in a coordinator's preview."""
        if self.reads:
            return Room(self.studies[0], self.person.code)
        if not (preview := self.state.preview):
            raise InputError("This preview has ended.")
        return Room(preview, preview.setup.reader_codes[0])


class Host:
    """Serves the study in `folder`, if any, and those created in the app.

    These go in `tiletrial-studies`, under `folder` or else under the current folder, so that
    the same command finds them again. The operator's link lasts as long as this object.
    Coordinators may create studies from the tables and slides in `data_folder`.
    """

    def __init__(
        self, folder: Path | None, public_url: str, data_folder: Path | None = None
    ) -> None:
        if data_folder and not data_folder.is_dir():
            raise InputError(f"--data: {data_folder} is not a folder. Check the path.")
        self.data_folder = data_folder and data_folder.resolve()
        self.public_url = public_url
        self.home = (folder or Path.cwd()).resolve()
        self._studies: dict[str, Study] = {}
        self._operator_invitation = secrets.token_hex(24)
        self._operator_sessions: set[str] = set()  # Hashes, as are the keys below.
        self._states: dict[str, SessionState] = defaultdict(SessionState)
        if folder:
            self.add(open_study(folder))
        for created in sorted(self.home.glob(f"{CREATED_STUDIES}/*")):
            try:
                if folder_kind(created) == KIND:
                    self.add(open_study(created))
            except TiletrialError as error:
                note(f"Not serving {created}: {error}")

    @property
    def studies(self) -> list[Study]:
        return [study for study in list(self._studies.values()) if study.exists]

    @property
    def operator_link(self) -> str:
        return invitation_link(self.public_url, self._operator_invitation)

    @property
    def cookie_name(self) -> str:
        # Browsers share cookies between ports, so two servers on one machine need two names.
        return f"tiletrial_{sha256(str(self.home))[:8]}"

    def add(self, study: Study) -> None:
        remember_url(study.folder, self.public_url)
        self._studies.setdefault(study.setup.study_id, study)

    def check_trails(self) -> None:
        """Read the answers in the background, so that the first reader need not wait for them."""
        threading.Thread(target=_check_trails, args=[self.studies], daemon=True).start()

    def commit(self, maker: Visitor) -> None:
        """Freeze and serve the draft in their session, and leave its links there."""
        with (state := maker.state).lock:
            if not state.draft:
                return
            by = maker.person.code
            study = state.draft.commit(self._folder_for(state.draft.setup.protocol.title), by=by)
            self.add(study)
            links = study.access.links([], "coordinator", by=by) if maker.is_operator else {}
            if not maker.is_operator:
                study.access.admit(maker.person, maker.studies[0].access)
            state.created = study, links | study.access.links(by=by)
            state.clear()

    def can_delete(self, study: Study) -> bool:
        """The served folder must stay a study while it holds others, or no restart finds them."""
        return study.deletable and (study.folder != self.home or self.studies == [study])

    def invited(self, invitation: str) -> Person | None:
        """Whose link this is. Nothing is recorded."""
        if sha256(invitation) == sha256(self._operator_invitation):
            return _THE_OPERATOR
        return self._find(invitation, Access.invited)[0]

    def is_own_link(self, visitor: Visitor, invitation: str) -> bool:
        """Whether signing in with it would give them nothing that they do not have."""
        opened = self._find(invitation, Access.invited)[1]
        return self.invited(invitation) == visitor.person and set(opened) <= set(visitor.studies)

    def sign_in(self, invitation: str) -> str | None:
        session = None
        if sha256(invitation) == sha256(self._operator_invitation):
            session = secrets.token_hex(24)
            self._operator_sessions.add(sha256(session))
        for study in self._find(invitation, Access.invited)[1]:
            session = study.access.sign_in(invitation, session) or session
        return session

    def sign_out(self, session: str) -> None:
        self._operator_sessions.discard(sha256(session))
        for study in self._find(session, Access.identify)[1]:
            study.access.sign_out(session)
        self._clear_state(session)

    def identify(self, session: str) -> Visitor | None:
        if (key := sha256(session)) in self._operator_sessions:
            return Visitor(_THE_OPERATOR, self.studies, self._states[key])
        person, studies = self._find(session, Access.identify)
        if person is None:
            self._clear_state(session)
        return person and Visitor(person, studies, self._states[key])

    def _clear_state(self, session: str) -> None:
        if state := self._states.pop(sha256(session), None):
            state.clear()

    def _find(
        self, secret: str, holder: Callable[[Access, str], Person | None]
    ) -> tuple[Person | None, list[Study]]:
        """Who holds an invitation or a session, and the studies that it opens."""
        first = self._studies.get(study_id_of(secret))
        person = holder(first.access, secret) if first and first.exists else None
        opened = [first] if first and person else []
        if "." not in secret or (person and person.role != "coordinator"):
            return person, opened
        for study in self.studies:
            with suppress(TiletrialError):  # One broken study does not shut the others.
                maker = holder(study.access, secret) if study is not first else None
                if maker and person in (None, maker):
                    person = maker
                    opened.append(study)
        return person, opened

    def _folder_for(self, title: str) -> Path:
        words = "-".join(re.findall(r"[a-z0-9]+", title.lower())[:6])[:60] or KIND
        return self.home / CREATED_STUDIES / f"{words}-{secrets.token_hex(3)}"


def _check_trails(studies: list[Study]) -> None:
    for study in studies:
        try:
            study.check_trail()
        except TiletrialError as error:
            note(f"Error: {study.folder}: {error}")
