"""Result tables and artifacts. A job's table is its steps' rows, in the order of the steps.

Rows are stored in parts, as one line of JSON for each column, beside the kinds of value that each
column holds. So an export knows its types before it has read a cell, and converts by columns.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import IntFlag, auto
from functools import cached_property
from itertools import groupby
from typing import Any

from pydantic_core import from_json
from sqlalchemy import func, insert, select
from sqlalchemy.orm import Session

from invarlab_core.db.database import Database, among
from invarlab_core.db.schema import Artifact, JobStep, Json, Step, TablePart

PART_ROWS = 5000

Cell = str | int | float | bool | None
Block = list[str]
"""Consecutive rows, as a JSON array for each column."""


class Kinds(IntFlag):
    BOOLEAN = auto()
    INTEGER = auto()
    FLOAT = auto()
    TEXT = auto()
    """Also an integer that 64 bits do not hold."""
    LONG = auto()
    """An integer that a float would round."""


@dataclass(frozen=True)
class Table:
    columns: list[str]
    rows: list[list[Any]]


@dataclass(frozen=True)
class Part:
    """Stored rows, and the columns that one job adds to them."""

    step_id: str
    number: int
    n_rows: int
    columns: list[str]
    kinds: list[int]
    labels: Json | None


@dataclass(frozen=True)
class JobTable:
    name: str
    parts: list[Part]

    @property
    def n_rows(self) -> int:
        return sum(part.n_rows for part in self.parts)

    @cached_property
    def columns(self) -> list[str]:
        names = (name for part in self.parts for name in (*part.columns, *(part.labels or ())))
        return list(dict.fromkeys(names))

    @property
    def kinds(self) -> list[Kinds]:
        found = dict.fromkeys(self.columns, 0)
        for part in (part for part in self.parts if part.n_rows):
            labels = {name: _kinds_of([label]) for name, label in (part.labels or {}).items()}
            for name, kinds in (labels | dict(zip(part.columns, part.kinds, strict=True))).items():
                found[name] |= kinds
        return list(map(Kinds, found.values()))

    def blocks(self, database: Database) -> Iterator[Block]:
        """All rows, a part and a connection at a time."""
        return (self._block(database, part) for part in self.parts if part.n_rows)

    def rows(self, database: Database, start: int, stop: int) -> Iterator[tuple[Cell, ...]]:
        for part in self.parts:
            if max(start, 0) < min(stop, part.n_rows):
                columns = map(from_json, self._block(database, part))
                yield from zip(*(cells[max(start, 0) : stop] for cells in columns), strict=True)
            start, stop = start - part.n_rows, stop - part.n_rows

    def _block(self, database: Database, part: Part) -> Block:
        key = {"step_id": part.step_id, "name": self.name, "part": part.number}
        with database.read() as session:
            lines = session.scalars(select(TablePart.cells).filter_by(**key)).one().split("\n")
        stored, labels = dict(zip(part.columns, lines, strict=True)), part.labels or {}
        return [
            stored.get(name) or _line([labels.get(name)] * part.n_rows) for name in self.columns
        ]


def encode_tables(tables: Mapping[str, Table]) -> list[Json]:
    """The slow half of saving them, which needs no transaction."""
    parts = []
    for name, table in tables.items():
        # An empty table keeps one part, for its columns.
        for number, start in enumerate(range(0, max(len(table.rows), 1), PART_ROWS)):
            rows = table.rows[start : start + PART_ROWS]
            columns = list(zip(*rows, strict=True)) or [()] * len(table.columns)
            parts.append(
                {
                    "name": name,
                    "part": number,
                    "n_rows": len(rows),
                    "columns": table.columns,
                    "kinds": list(map(_kinds_of, columns)),
                    "cells": "\n".join(map(_line, columns)),
                }
            )
    return parts


def save_tables(session: Session, step: Step, encoded: Sequence[Json]) -> None:
    if encoded:
        session.execute(
            insert(TablePart).values(project_id=step.project_id, step_id=step.id), encoded
        )


def job_tables(session: Session, job_id: str, only: str | None = None) -> dict[str, JobTable]:
    described = (TablePart.part, TablePart.n_rows, TablePart.columns, TablePart.kinds)
    ordered = (
        select(TablePart.name, TablePart.step_id, *described, JobStep.labels)
        .join(JobStep, JobStep.step_id == TablePart.step_id)
        .where(JobStep.job_id == job_id, JobStep.error.is_(None))
        .order_by(JobStep.position, TablePart.name, TablePart.part)
    )
    tables: dict[str, list[Part]] = {}
    for row in session.execute(ordered.where(TablePart.name == only) if only else ordered):
        tables.setdefault(row[0], []).append(Part(*row[1:]))
    return {name: JobTable(name, parts) for name, parts in tables.items()}


def job_artifacts(session: Session, job_id: str, only: str | None = None) -> dict[str, Artifact]:
    name = func.coalesce(JobStep.folder + "/", "") + Artifact.name
    ordered = (
        select(name, Artifact)
        .join(JobStep, JobStep.step_id == Artifact.step_id)
        .where(JobStep.job_id == job_id, JobStep.error.is_(None))
        .order_by(JobStep.position, Artifact.name)
    )
    return dict(session.execute(ordered.where(name == only) if only else ordered).all())


def step_tables(
    database: Database, project: str, step_keys: Sequence[str], name: str
) -> Iterator[Table]:
    """The table of that name from each of those steps that has one, in their order."""
    wanted = (
        select(Step.key, TablePart.columns, TablePart.cells)
        .join(Step)
        .where(Step.project_id == project, among(Step.key, step_keys), TablePart.name == name)
    )
    with database.read() as session:
        found = session.execute(wanted.add_columns(TablePart.part)).all()
    # Sorted here, since the database would have to copy the cells for it.
    ordered = sorted(found, key=lambda part: (part.key, part.part))
    stored = {key: list(parts) for key, parts in groupby(ordered, lambda part: part.key)}
    for parts in filter(None, map(stored.get, step_keys)):
        blocks = (map(from_json, part.cells.split("\n")) for part in parts)
        rows = [list(row) for block in blocks for row in zip(*block, strict=True)]
        yield Table(parts[0].columns, rows)


def step_table(database: Database, project: str, step_key: str, name: str) -> Table | None:
    return next(step_tables(database, project, [step_key], name), None)


def _line(cells: Sequence[Cell]) -> str:
    return json.dumps(cells, allow_nan=False, separators=(",", ":"))


def _kinds_of(cells: Sequence[Cell]) -> int:
    by_type = {bool: Kinds.BOOLEAN, int: Kinds.INTEGER, float: Kinds.FLOAT, object: Kinds.TEXT}
    kinds = Kinds(0)
    for found in set(map(type, cells)) - {type(None)}:
        kinds |= next(kind for base, kind in by_type.items() if issubclass(found, base))
    if Kinds.INTEGER in kinds:
        largest = max(abs(cell) for cell in cells if isinstance(cell, int))
        if largest > 1 << 53:
            kinds |= Kinds.LONG if largest < 1 << 63 else Kinds.TEXT
    return int(kinds)
