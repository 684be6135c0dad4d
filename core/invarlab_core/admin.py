"""The operator's commands: `python -m invarlab_core.admin`. They need the database, not a key."""

import argparse
import sys
from collections.abc import Sequence
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from sqlalchemy import select
from sqlalchemy.exc import ProgrammingError

from invarlab_core import keys
from invarlab_core.backup import back_up, restore
from invarlab_core.collector import collect
from invarlab_core.db.database import Database
from invarlab_core.db.schema import ApiKey
from invarlab_core.errors import InputError, UnavailableError
from invarlab_core.logs import with_cause
from invarlab_core.startup import read_settings
from invarlab_core.store import StoreFormatError


def parser(program: str) -> argparse.ArgumentParser:
    root = argparse.ArgumentParser(program)
    commands = root.add_subparsers(dest="command", required=True)
    commands.add_parser("migrate", help="Create or upgrade the schema, under a lock.")
    commands.add_parser("collect", help="Delete now what nothing uses, as the workers do.")
    backup = commands.add_parser("backup", help="Copy everything but the cache to a folder.")
    backup.add_argument("folder", type=Path, help="A new or empty folder.")
    restoring = commands.add_parser("restore", help="Fill a new installation from a backup.")
    restoring.add_argument("folder", type=Path)

    of_keys = commands.add_parser("keys", help="Make, list and revoke API keys.")
    actions = of_keys.add_subparsers(dest="action", required=True)
    create = actions.add_parser("create", help="Print a new key. It cannot be shown again.")
    create.add_argument("--project", required=True, help="It is created if it is new.")
    create.add_argument("--name", default="", help="Whose key it is.")
    actions.add_parser("list", help="Show the keys' ids.").add_argument("--project")
    actions.add_parser("revoke", help="Refuse a key from now on.").add_argument("id")
    return root


def run(asked: argparse.Namespace) -> None:
    uses_store = asked.command not in ("migrate", "keys")
    settings = read_settings("database_url", *["store_url"] * uses_store)
    try:
        with closing(Database(settings.database_url)) as database:
            match asked.command:
                case "migrate":
                    database.migrate()
                case "keys":
                    _manage_keys(database, asked)
                case "collect":
                    print(f"Deleted {collect(database, settings)} keys and prefixes.")
                case "backup":
                    count = back_up(database, settings.store_url, asked.folder.resolve())
                    print(f"Wrote {count} files to {asked.folder}.")
                case "restore":
                    print(f"Restored {restore(database, settings.store_url, asked.folder)} files.")
    except (InputError, UnavailableError, StoreFormatError, OSError) as error:
        sys.exit(f"Error: {with_cause(error)}")
    except ProgrammingError as error:
        sys.exit(f"Error: {str(error.orig).splitlines()[0]}. Has `migrate` been run?")


def _manage_keys(database: Database, asked: argparse.Namespace) -> None:
    if asked.action == "list":
        with database.read() as session:
            rows = session.scalars(select(ApiKey).order_by(ApiKey.project_id, ApiKey.created_at))
            _print_keys([row for row in rows if asked.project in (None, row.project_id)])
    elif asked.action == "create":
        with database.write() as session:
            row, key = keys.create_key(session, asked.project, asked.name)
        print(f"Key {row.id}, of project {row.project_id}. It is shown only now.", file=sys.stderr)
        print(key)
    else:
        with database.write() as session:
            row = keys.revoke_key(session, asked.id)
        _print_keys([row])


def _print_keys(rows: Sequence[ApiKey]) -> None:
    print("id", "project", "created", "revoked", "name", sep="\t")
    for row in rows:
        times = (row.created_at, row.revoked_at)
        days = (datetime.fromtimestamp(time, UTC).date() if time else "-" for time in times)
        print(row.id, row.project_id, *days, row.name, sep="\t")


if __name__ == "__main__":
    run(parser("python -m invarlab_core.admin").parse_args())
