"""The tags and the note by which users find a run again."""

from typing import Annotated

from pydantic import AfterValidator, Field

from hoplab.model import limits
from hoplab.model.problems import quoted
from hoplab.model.section import Text, check_name, fold


def check_tag(text: str) -> str:
    """Tags are kept in lower case."""
    try:
        return check_name(fold(text))
    except ValueError:
        rule = "Use up to 63 letters, digits, dots and dashes."
        raise ValueError(f"{quoted(text)} cannot be a tag. {rule}") from None


Tag = Annotated[str, AfterValidator(check_tag)]
Tags = Annotated[list[Tag], Field(max_length=limits.TAGS)]
Note = Annotated[Text, Field(max_length=limits.NOTE_CHARACTERS)]
