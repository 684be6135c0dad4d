"""Result tables and artifacts. A job's table is its steps' rows, in the order of the steps."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from invarlab_core.db.database import Database
from invarlab_core.db.schema import Artifact, JobStep, Json, Step, TablePart

PART_ROWS = 5000

Cell = str | int | float | bool | None


@dataclass(frozen=True)
class Table:
    columns: list[str]
    rows: list[list[Any]]


def save_table(session: Session, step: Step, name: str, table: Table) -> None:
    # An empty table keeps one part, for its columns.
    for part, start in enumerate(range(0, max(len(table.rows), 1), PART_ROWS)):
        rows = table.rows[start : start + PART_ROWS]
        session.add(
            TablePart(
                project_id=step.project_id,
                step_id=step.id,
                name=name,
                part=part,
                columns=table.columns,
                n_rows=len(rows),
                rows=rows,
            )
        )


@dataclass(frozen=True)
class Part:
    """Stored rows, and the columns that one job adds to them."""

    stored: TablePart
    labels: Json

    @property
    def columns(self) -> list[str]:
        return [*self.stored.columns, *self.labels]

    @property
    def n_rows(self) -> int:
        return self.stored.n_rows


def table_parts(session: Session, job_id: str) -> dict[str, list[Part]]:
    """Each table's parts by its name. `rows_of` reads their rows."""
    ordered = (
        select(TablePart, JobStep.labels)
        .join(JobStep, JobStep.step_id == TablePart.step_id)
        .where(JobStep.job_id == job_id, JobStep.error.is_(None))
        .order_by(JobStep.position, TablePart.name, TablePart.part)
    )
    tables: dict[str, list[Part]] = {}
    for part, labels in session.execute(ordered):
        tables.setdefault(part.name, []).append(Part(part, labels or {}))
    return tables


def columns_of(parts: Sequence[Part]) -> list[str]:
    return list(dict.fromkeys(column for part in parts for column in part.columns))


def rows_of(database: Database, parts: Sequence[Part], offset: int = 0) -> Iterator[list[Cell]]:
    """Rows from `offset` on, under `columns_of(parts)`, a part and a connection at a time."""
    columns = columns_of(parts)
    for part in parts:
        if offset < part.n_rows:
            key = (part.stored.step_id, part.stored.name, part.stored.part)
            with database.read() as session:
                rows = session.get_one(TablePart, key).rows[offset:]
            if part.stored.columns == columns:
                yield from rows
            else:
                for row in rows:
                    cells = part.labels | dict(zip(part.stored.columns, row, strict=True))
                    yield [cells.get(column) for column in columns]
        offset = max(offset - part.n_rows, 0)


def artifacts_of(session: Session, job_id: str) -> dict[str, Artifact]:
    ordered = (
        select(Artifact, JobStep.folder)
        .join(JobStep, JobStep.step_id == Artifact.step_id)
        .where(JobStep.job_id == job_id, JobStep.error.is_(None))
        .order_by(JobStep.position, Artifact.name)
    )
    return {
        f"{folder}/{artifact.name}" if folder else artifact.name: artifact
        for artifact, folder in session.execute(ordered)
    }


def step_table(database: Database, project: str, step_key: str, name: str) -> Table | None:
    of_step = select(TablePart).join(Step).where(Step.project_id == project, Step.key == step_key)
    with database.read() as session:
        stored = session.scalars(of_step.where(TablePart.name == name).order_by(TablePart.part))
        parts = [Part(each, {}) for each in stored]
    return Table(columns_of(parts), list(rows_of(database, parts))) if parts else None
