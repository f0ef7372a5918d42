"""Free text. It can name anyone, so the audit trail holds only its salted hash."""

import json
import secrets
from collections.abc import Sequence

import sqlalchemy as sa

from reader_study.study.storage import database
from reader_study.study.storage.chain import Entry, TamperedError, sha256

KEY = "remark"
# Someone's own words, a new reader's name, the seeds that their blocks share with the codes, and
# what an exported file is known by.
_PRIVATE = ("comment", "reason", "texts", "instructions", "reader", "blocks", "file")


def set_apart(connection: sa.Connection, detail: dict[str, object]) -> dict[str, object]:
    """Store a detail's private values, and return it with their hash in their place."""
    private = {key: detail[key] for key in _PRIVATE if detail.get(key)}
    if not private:
        return detail
    content = json.dumps(private | {"salt": secrets.token_hex(16)})
    store(connection, content)
    return {key: detail[key] for key in detail if key not in private} | {KEY: sha256(content)}


def store(connection: sa.Connection, remark: str) -> None:
    connection.execute(database.remarks.insert(), {"hash": sha256(remark), "content": remark})


def remark_of(connection: sa.Connection, number: int, detail: str) -> str:
    return of_entries(connection, [Entry(number, "", "", "", detail, "")])[0]


def of_entries(connection: sa.Connection, entries: Sequence[Entry]) -> list[str]:
    """The stored remark that each entry refers to, checked; or "" where there is none."""
    mark = f'"{KEY}": '
    hashes = [json.loads(e.detail).get(KEY, "") if mark in e.detail else "" for e in entries]
    rows = database.rows_among(connection, database.remarks.c.hash, [*filter(None, hashes)])
    found = {"": ""} | {row.hash: row.content for row in rows if sha256(row.content) == row.hash}
    for entry, digest in zip(entries, hashes, strict=True):
        if digest not in found:
            raise TamperedError(f"the remark of entry {entry.number} was edited or deleted")
    return [found[digest] for digest in hashes]


def restored(detail: str, remark: str) -> str:
    """The detail as it was given."""
    values = json.loads(detail) | json.loads(remark)
    del values[KEY], values["salt"]
    return json.dumps(values)


def withheld(detail: str) -> str:
    """A detail without the free text that format 1 kept in the trail itself."""
    if not any(f'"{key}": ' in detail for key in _PRIVATE):
        return detail
    values = json.loads(detail)
    return json.dumps(values | {key: "(withheld)" for key in _PRIVATE if values.get(key)})


def mentions(connection: sa.Connection, text: str) -> bool:
    if not sa.inspect(connection).has_table(database.remarks.name):
        return False
    query = sa.select(sa.func.count()).where(database.remarks.c.content.contains(text))
    return bool(connection.scalar(query))
