"""`python -m invarlab.stack.service MODULE` runs a service that cannot outlive its supervisor."""

import os
import runpy
import signal
import sys
import threading


def _die_with_supervisor() -> None:
    # Standard input is a pipe that only the supervisor holds open.
    os.read(0, 1)
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    threading.Thread(target=_die_with_supervisor, daemon=True).start()
    runpy.run_module(sys.argv.pop(1), run_name="__main__")
