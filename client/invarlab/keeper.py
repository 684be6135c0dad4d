"""A process that keeps the embedded stack up until a detached study has ended."""

import fcntl
import subprocess
import sys

from invarlab.connection import chosen_url, connection
from invarlab.stack.home import Home


def keep_running(study_id: str) -> None:
    """Call it while connected. A server needs no one to stay."""
    if chosen_url():
        return
    home = Home.from_environment()
    with home.users_lock.open("a") as membership, home.log("detached").open("a") as log:
        # The keeper inherits the lock, so the stack has a user even before it has started.
        fcntl.flock(membership, fcntl.LOCK_SH)
        subprocess.Popen(
            [sys.executable, "-P", "-m", "invarlab.keeper", study_id],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=[membership.fileno()],
            start_new_session=True,
        )


if __name__ == "__main__":
    with connection() as client:
        client.follow("studies", client.get(f"studies/{sys.argv[1]}"), lambda _: None)
