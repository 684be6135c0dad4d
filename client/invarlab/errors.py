"""What the command line reports in one line, rather than as a traceback."""


class InvarlabError(Exception):
    """The server refused, a job failed, or the stack would not start."""
