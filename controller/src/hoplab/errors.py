"""Errors whose text is written for the user."""

import errno


def printable(text: str) -> str:
    """The text, unable to steer a terminal."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


class HoplabError(Exception):
    """Something around the command is wrong: a missing program, a controller that is down."""

    exit_status = 1
    prefix = "hoplab: "

    def for_terminal(self) -> str:
        return self.prefix + "\n".join(map(printable, str(self).split("\n")))


class BadInput(HoplabError):
    """The command's own input is wrong."""

    exit_status = 2


class NotFound(BadInput):
    """What the input names does not exist."""


class Conflict(HoplabError):
    """The request is well-formed, but comes too late or contradicts an earlier one."""


class Forbidden(HoplabError):
    """The caller is known, and may not do this."""


class Refusal(HoplabError):
    """The controller will not take this from an agent, and a retry would change nothing."""


class NoSpace(HoplabError):
    """A disk is full, which only the user can mend."""


def full_disk(error: OSError) -> NoSpace | None:
    if error.errno not in (errno.ENOSPC, errno.EDQUOT):
        return None
    return NoSpace(f"cannot write {error.filename or 'a file'}: the disk is full. Free some space.")
