"""The operator's commands, on $INVARLAB_DATABASE_URL or else on the home folder."""

import fcntl
import os
from collections.abc import Sequence
from contextlib import closing

from invarlab.errors import InvarlabError
from invarlab.stack.home import Home, try_lock
from invarlab_core import admin
from invarlab_core.db.database import Database


def operate(arguments: Sequence[str]) -> None:
    asked = admin.parser("invarlab").parse_args(arguments)
    if os.environ.get("INVARLAB_DATABASE_URL"):
        admin.run(asked)
        return
    if os.environ.get("INVARLAB_URL", "").strip():
        raise InvarlabError(
            "INVARLAB_URL is set, but this command does not go through a server. Run it where the "
            "gateway runs, or unset INVARLAB_URL to use the home folder."
        )
    home = Home.from_environment()
    creates = asked.command == "restore" or getattr(asked, "action", "") == "create"
    if not (creates or home.database.exists()):
        raise InvarlabError(f"There is no installation in {home.path}. Is INVARLAB_HOME right?")
    os.umask(0o077)
    os.environ.update(INVARLAB_DATABASE_URL=home.database_url, INVARLAB_STORE_URL=home.store_url)
    with home.owner_lock.open("a") as ownership:
        if asked.command == "restore" and not try_lock(ownership, fcntl.LOCK_EX):
            raise InvarlabError(f"A stack is running in {home.path}. Restore into a new folder.")
        with closing(Database(home.database_url)) as database:
            database.migrate()
        admin.run(asked)
