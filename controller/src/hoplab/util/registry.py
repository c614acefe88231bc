"""Helpers for the registries of models that are told apart by their `type` field."""

import operator
from collections.abc import Iterable
from functools import reduce
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, Field

Model = TypeVar("Model", bound=BaseModel)


def by_type(models: Iterable[type[Model]]) -> dict[str, type[Model]]:
    return {model.model_fields["type"].default: model for model in models}


def tagged_union(models: Iterable[type[BaseModel]]) -> Any:
    return Annotated[reduce(operator.or_, dict.fromkeys(models)), Field(discriminator="type")]
