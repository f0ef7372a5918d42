"""The studies that one server offers, and who is asking for them."""

import re
import secrets
from pathlib import Path
from typing import NamedTuple

from reader_study.study.access import OPERATOR, Person, invitation_link, remember_url, study_id_of
from reader_study.study.room import Room
from reader_study.study.setup import KIND
from reader_study.study.study import Study, open_study
from reader_study.study.trail import sha256
from tiletrial_core.errors import TiletrialError
from tiletrial_core.folders import folder_kind
from tiletrial_core.progress import note

CREATED_STUDIES = "tiletrial-studies"


class Visitor(NamedTuple):
    """Someone signed in. An invitation opens one study; the server's operator has them all."""

    person: Person
    studies: list[Study]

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
        coded = ["results", "audit"] if released else []
        private = ["identified", "flags", "key"] if released else ["flags", "key"]
        return coded + private if self.coordinates else coded

    def room(self) -> Room:
        return Room(self.studies[0], self.person.code)


class Host:
    """Serves the study in `folder`, if any, and those created in the app.

    These go in `tiletrial-studies`, under `folder` or else under the current folder, so that
    the same command finds them again. The operator's link lasts as long as this object.
    """

    def __init__(self, folder: Path | None, public_url: str) -> None:
        self.public_url = public_url
        self.home = (folder or Path.cwd()).resolve()
        self._studies: dict[str, Study] = {}
        self._operator_invitation = secrets.token_hex(24)
        self._operator_session = secrets.token_hex(24)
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
        return list(self._studies.values())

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

    def folder_for(self, title: str) -> Path:
        """Where a study created in the app goes."""
        words = "-".join(re.findall(r"[a-z0-9]+", title.lower())[:6])[:60] or KIND
        return self.home / CREATED_STUDIES / f"{words}-{secrets.token_hex(3)}"

    def sign_in(self, invitation: str) -> str | None:
        if sha256(invitation) == sha256(self._operator_invitation):
            return self._operator_session
        study = self._studies.get(study_id_of(invitation))
        return study.access.sign_in(invitation) if study else None

    def sign_out(self, session: str) -> None:
        if study := self._studies.get(study_id_of(session)):
            study.access.sign_out(session)

    def identify(self, session: str) -> Visitor | None:
        if sha256(session) == sha256(self._operator_session):
            return Visitor(Person(OPERATOR, OPERATOR, "coordinator"), self.studies)
        study = self._studies.get(study_id_of(session))
        person = study.access.identify(session) if study else None
        return Visitor(person, [study]) if study and person else None
