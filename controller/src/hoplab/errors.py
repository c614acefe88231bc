"""Errors whose text is written for the user."""


class HoplabError(Exception):
    """Something around the command is wrong: a missing program, a controller that is down."""

    exit_status = 1


class BadInput(HoplabError):
    """The command's own input is wrong."""

    exit_status = 2
