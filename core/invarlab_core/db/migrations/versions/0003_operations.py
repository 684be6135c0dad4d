"""Keys, uploads, deletion, outages and the workers' slots."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    _table_of_project(
        "api_keys",
        _text("id"),
        _text("sha256"),
        _text("name"),
        _time("created_at"),
        sa.Column("revoked_at", sa.Double()),
        sa.UniqueConstraint("sha256", name="uq_api_keys_sha256"),
        key=["id"],
    )
    size = sa.Column("size", sa.BigInteger(), nullable=False)
    _table_of_project("uploads", _text("id"), size, _time("used_at"), key=["project_id", "id"])
    _table_of_project("uses", _text("user_id"), _text("used_id"), key=["user_id", "used_id"])
    _table_of_project(
        "garbage", _text("prefix"), _time("claimed_until"), key=["project_id", "prefix"]
    )
    op.create_table(
        "workers",
        _text("id"),
        sa.Column("slots", sa.Integer(), nullable=False),
        _time("seen_at"),
        sa.PrimaryKeyConstraint("id", name="pk_workers"),
    )
    op.create_table(
        "chores", _text("name"), _time("seen_at"), sa.PrimaryKeyConstraint("name", name="pk_chores")
    )
    op.add_column(
        "jobs", sa.Column("overran", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    op.add_column("jobs", sa.Column("deleted_at", sa.Double()))
    op.add_column("steps", sa.Column("worker_id", sa.Text()))
    for name in ("waited", "not_before"):
        op.add_column("steps", sa.Column(name, sa.Double(), nullable=False, server_default="0"))
    for table, column in (("uses", "used_id"), ("jobs", "deleted_at"), ("step_inputs", "input_id")):
        op.create_index(f"ix_{table}_{column}", table, [column])


def _table_of_project(name: str, *parts: sa.schema.SchemaItem, key: list[str]) -> None:
    op.create_table(
        name,
        _text("project_id"),
        *parts,
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=f"fk_{name}_project_id"),
        sa.PrimaryKeyConstraint(*key, name=f"pk_{name}"),
    )


def _text(name: str) -> sa.Column[str]:
    return sa.Column(name, sa.Text(), nullable=False)


def _time(name: str) -> sa.Column[float]:
    return sa.Column(name, sa.Double(), nullable=False)
