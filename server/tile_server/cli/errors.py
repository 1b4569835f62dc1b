"""How a command gives up."""


class CannotRun(Exception):
    """Ends the command with its message and exit status 2."""
