"""Tables for free text, tracks and the folder that owns a database, and an index of the trail.

TRUNCATE is refused from now on.
"""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "remarks",
        sa.Column("hash", sa.Text, primary_key=True),
        sa.Column("content", sa.Text, nullable=False),
    )
    op.create_table(
        "tracks",
        sa.Column("hash", sa.Text, primary_key=True),
        sa.Column("content", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "home",
        sa.Column("path", sa.Text, nullable=False),
        sa.Column("identity", sa.Text, nullable=False),
    )
    op.create_index("audit_trail_by_action", "audit_trail", ["action", "actor", "number"])

    guarded = [(name, verb) for name in ("remarks", "tracks") for verb in ("update", "delete")]
    refuse = "BEGIN SELECT RAISE(ABORT, 'study records are append-only'); END"
    if op.get_bind().dialect.name == "postgresql":
        tables = ("setup", "audit_trail", "audit_head", "remarks", "tracks")
        guarded += [(name, "truncate") for name in tables]
        refuse = "EXECUTE FUNCTION refuse_change()"
    for table, verb in guarded:
        op.execute(f"CREATE TRIGGER {table}_no_{verb} BEFORE {verb} ON {table} {refuse}")
