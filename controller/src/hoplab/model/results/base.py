"""What all parts of a result are made of."""

from pydantic import ConfigDict

from hoplab.util.documented import Documented


class Result(Documented):
    model_config = ConfigDict(serialize_by_alias=True, validate_by_name=True)
