"""Logs as lines of JSON, each with the project, jobs and step that it is about."""

import json
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import UTC, datetime


@dataclass(frozen=True)
class Subject:
    project: str = ""
    jobs: tuple[str, ...] = ()
    """Several, where they share a step."""
    step: str = ""


subject = ContextVar("subject", default=Subject())  # noqa: B039 (it is frozen)


@contextmanager
def about(project: str, jobs: Sequence[str], step: str = "") -> Iterator[None]:
    token = subject.set(Subject(project, tuple(jobs), step))
    try:
        yield
    finally:
        subject.reset(token)


class _JsonFormatter(logging.Formatter):
    def __init__(self, service: str) -> None:
        super().__init__()
        self._service = service

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "service": self._service,
            "pid": record.process,
            "message": record.getMessage().strip(),
            **vars(subject.get()),
            "exception": record.exc_info and self.formatException(record.exc_info),
        }
        return json.dumps({name: value for name, value in line.items() if value})


def log_as_json(service: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonFormatter(service))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    for part in ("core", "proto", service):
        logging.getLogger(f"invarlab_{part}").setLevel(logging.INFO)
    logging.captureWarnings(True)


def with_cause(error: BaseException) -> str:
    """One line: an error that is worded for users, and the one behind it."""
    cause = str(error.__cause__ or "").strip().partition("\n\n")[0]
    return f"{error} ({cause})" if cause else str(error)
