"""Invitations and sessions. The database holds only hashes of their secrets."""

import secrets
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple, get_args
from urllib.parse import urlsplit

from reader_study.study.records import OPERATOR as OPERATOR
from reader_study.study.records import Records
from reader_study.study.status import withdrawal_words
from reader_study.study.storage import events
from reader_study.study.storage.chain import sha256
from reader_study.study.storage.layout import ADDRESS_FILE
from tiletrial_core.errors import InputError

Role = Literal["reader", "coordinator", "statistician"]

DEFAULT_PORT = 8501
MAX_SIGN_INS_AN_HOUR = 60


class Person(NamedTuple):
    """`code` stands for them in the trail: a reader's study code, or a staff member's name."""

    code: str
    name: str
    role: str


class Access:
    def __init__(self, study: Records) -> None:
        self._study = study
        self._ledger = study.ledger

    def people(self) -> list[Person]:
        with self._study.trail.reading():
            return self._people()

    def find(self, name: str, role: str | None = None) -> Person:
        """By name or study code, whatever the letter case."""
        people = [person for person in self.people() if role in (None, person.role)]
        if person := _named(people, name):
            return person
        names = ", ".join(person.name for person in people)
        raise InputError(
            f"No {role or 'person'} in this study is called {name!r}. Try: {names}. Add a reader "
            "with `tiletrial study amend`, or a member of staff with --role."
        )

    def invite(self, name: str, role: Role | None = None, *, by: str = OPERATOR) -> str:
        """Make a new invitation and return its secret. Earlier ones work until revoked.

        A reader must be in the study already. A new name with another role joins the staff.
        """
        name = name.strip()
        if role not in (None, *get_args(Role)):
            raise InputError(f"The role must be one of: {', '.join(get_args(Role))}.")
        if role is None or role == "reader":
            self.find(name, role)
        elif not (name.isprintable() and 0 < len(name) <= 200) or name.casefold() == OPERATOR:
            raise InputError(f"{name!r} cannot be the name of a {role}. Choose another.")
        secret = self._new_secret()
        with self._study.trail.writing() as record:
            person = _named(self._people(), name) or Person(name, name, str(role))
            if role not in (None, person.role):
                raise InputError(f"{person.name} is a {person.role}, and cannot be a {role} too.")
            if person.role == "reader" and self._ledger.work[person.code].withdrawn:
                raise InputError(f"{person.name} has withdrawn from the study.")
            record(by, events.Invited(person.code, person.role, sha256(secret)))
        return secret

    def links(
        self,
        names: Sequence[str] = (),
        role: Role | None = None,
        public_url: str | None = None,
        *,
        by: str = OPERATOR,
    ) -> dict[str, str]:
        """New links by name: for every reader still in the study, unless names are given.

        They point at `public_url`, or else at the address where the study was last served.
        """
        url = checked_url(public_url or _remembered_url(self._study.folder))
        if not names and role in (None, "reader"):
            readers = [person for person in self.people() if person.role == "reader"]
            names = [r.name for r in readers if not self._ledger.work[r.code].withdrawn]
        elif not names:
            names = [str(role)]
        return {name: invitation_link(url, self.invite(name, role, by=by)) for name in names}

    def revoke(self, name: str, *, by: str = OPERATOR) -> None:
        """End all of a person's invitations, and sign out all of their devices."""
        person = self.find(name)
        if person.code == by:
            raise InputError(
                "Revoking your own links would lock you out. Ask another coordinator, or "
                "whoever runs the server."
            )
        with self._study.trail.writing() as record:
            record(by, events.Revoked(person.code))

    def standing(self, person: Person) -> str:
        """Whether they can get in, in a few words."""
        ledger = self._ledger
        with self._study.trail.reading():
            if person.role == "reader" and (work := ledger.work[person.code]).withdrawn:
                return withdrawal_words(work.discarded, work.replaced_by)
            if person.code in ledger.revoked:
                return "revoked"
            if person.code in ledger.sessions.values():
                return "signed in"
            return "invited" if person.code in ledger.invitations.values() else "not invited"

    def admit(self, maker: Person, elsewhere: "Access") -> None:
        """Let the links and devices that a coordinator now has `elsewhere` open this study too.

        The name alone would not do: any coordinator there can make a new link in that name.
        """
        with elsewhere._study.trail.reading():
            links, sessions = (
                [secret for secret, code in known.items() if code == maker.code]
                for known in (elsewhere._ledger.invitations, elsewhere._ledger.sessions)
            )
        with self._study.trail.writing() as record:
            for link in links:
                record(maker.code, events.Invited(maker.code, maker.role, link))
            for session in sessions:
                record(maker.code, events.SignedIn(session))

    def invited(self, invitation: str) -> Person | None:
        """Whose invitation this is. Nothing is recorded."""
        with self._study.trail.reading():
            code = self._ledger.invitations.get(sha256(invitation))
            return None if code is None else self._person(code)

    def sign_in(self, invitation: str, session: str | None = None) -> str | None:
        """Exchange an invitation, which stays valid, for the secret of a new session.

        `session` is the one that the same invitation has just opened in another study.
        """
        secret = session or self._new_secret()
        with self._study.trail.writing() as record:
            code = self._ledger.invitations.get(sha256(invitation))
            if code is None:
                return None
            recent = self._ledger.sign_ins[code][-MAX_SIGN_INS_AN_HOUR:]
            if len(recent) == MAX_SIGN_INS_AN_HOUR and recent[0] > self._study.trail.clock() - 3600:
                raise InputError("This link was used too often just now. Try again in an hour.")
            record(code, events.SignedIn(sha256(secret)))
        return secret

    def sign_out(self, session: str) -> None:
        with self._study.trail.writing() as record:
            if code := self._ledger.sessions.get(sha256(session)):
                record(code, events.SignedOut(sha256(session)))

    def identify(self, session: str) -> Person | None:
        with self._study.trail.reading():
            code = self._ledger.sessions.get(sha256(session))
            return None if code is None else self._person(code)

    def _people(self) -> list[Person]:
        return [self._person(code) for code in (*self._study.setup.readers, *self._ledger.staff)]

    def _person(self, code: str) -> Person:
        if reader := self._study.setup.readers.get(code):
            return Person(code, reader.name, "reader")
        return Person(code, code, self._ledger.staff[code])

    def _new_secret(self) -> str:
        return f"{self._study.setup.study_id}.{secrets.token_hex(24)}"


def _named(people: list[Person], name: str) -> Person | None:
    lookup = {person.code.casefold(): person for person in people}
    lookup |= {person.name.casefold(): person for person in people}
    return lookup.get(name.strip().casefold())


def study_id_of(secret: str) -> str:
    return secret.partition(".")[0]


def invitation_link(public_url: str, secret: str) -> str:
    # Browsers keep what follows # to themselves, so it stays out of every proxy's log.
    return f"{checked_url(public_url)}/join#{secret}"


def checked_url(public_url: str) -> str:
    with suppress(ValueError):
        parts = urlsplit(public_url.strip())
        plain = not (parts.query or parts.fragment or parts.username) and parts.port != 0
        if parts.scheme in ("http", "https") and parts.hostname and plain:
            usual_port = ":443" if parts.scheme == "https" else ":80"
            host = parts.netloc.lower().removesuffix(usual_port)
            return f"{parts.scheme}://{host}{parts.path.rstrip('/')}"
    raise InputError(f"--public-url must look like https://study.example.org, not {public_url!r}.")


def is_local(url: str) -> bool:
    return urlsplit(url).hostname in ("127.0.0.1", "localhost", "::1")


def remember_url(folder: Path, public_url: str) -> None:
    with suppress(OSError):  # A closed study may be served from a read-only disk.
        (folder / ADDRESS_FILE).write_text(public_url, encoding="utf-8")


def _remembered_url(folder: Path) -> str:
    try:
        return (folder / ADDRESS_FILE).read_text(encoding="utf-8")
    except FileNotFoundError:
        return f"http://127.0.0.1:{DEFAULT_PORT}"
