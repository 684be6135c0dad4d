"""The home folder, and the two locks by which one stack owns it and its users keep it up.

The supervisor holds `owner_lock` for its whole life. Every user holds `users_lock` shared, and the
supervisor stops once it can take that lock alone. The kernel frees the locks of a killed process.
"""

import fcntl
import os
import secrets
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Self
from urllib.parse import quote

from invarlab.errors import InvarlabError
from invarlab_core.settings import KEY_PREFIX


@dataclass(frozen=True)
class Home:
    path: Path

    @classmethod
    def from_environment(cls) -> Self:
        path = Path(os.environ.get("INVARLAB_HOME") or "~/.invarlab").expanduser().resolve()
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        return cls(path)

    @property
    def owner_lock(self) -> Path:
        return self.path / "owner.lock"

    @property
    def users_lock(self) -> Path:
        return self.path / "users.lock"

    @property
    def runtime(self) -> Path:
        """What belongs to one life of the stack, and is removed with it."""
        return self.path / "invarlab.run"

    @property
    def address_file(self) -> Path:
        return self.runtime / "address.json"

    @property
    def database(self) -> Path:
        return self.path / "invarlab.db"

    @property
    def database_url(self) -> str:
        return f"sqlite:///{quote(str(self.database))}"

    @property
    def store_url(self) -> str:
        return (self.path / "store").as_uri()

    @property
    def key_file(self) -> Path:
        return self.path / "api_key"

    def log(self, service: str) -> Path:
        (self.path / "logs").mkdir(exist_ok=True)
        return self.path / "logs" / f"{service}.log"

    def last_words(self, service: str) -> str:
        return self.log(service).read_text().strip().rpartition("\n")[2]

    def api_key(self) -> str:
        if not self.key_file.exists():
            write_private(self.key_file, secrets.token_hex(32) + "\n")
        return self.key_file.read_text().strip()


def chosen_key() -> str:
    """$INVARLAB_API_KEY, or nothing. A message about it never repeats it."""
    key = os.environ.get("INVARLAB_API_KEY", "").strip()
    if not (key.isascii() and key.isprintable()):
        raise InvarlabError("INVARLAB_API_KEY must be plain ASCII; are there curly quotes in it?")
    return key


def stack_key() -> str:
    """The chosen key, unless it is one that `invarlab keys create` made for a project."""
    key = chosen_key()
    return "" if key.startswith(KEY_PREFIX) else key


def write_private(path: Path, text: str) -> None:
    """Readable by its owner alone, and never seen half written."""
    draft = path.with_suffix(".draft")
    draft.touch(mode=0o600)
    draft.write_text(text)
    draft.replace(path)


def try_lock(file: IO[str], mode: int) -> bool:
    try:
        fcntl.flock(file, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def is_free(path: Path, mode: int) -> bool:
    with path.open("a") as file:
        return try_lock(file, mode)
