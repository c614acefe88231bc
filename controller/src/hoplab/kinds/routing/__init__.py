"""Where routes come from."""

from typing import Annotated, Self

from pydantic import model_validator

from hoplab.model.programs import Arguments, Environment, Port, Program
from hoplab.model.section import Section, one_of, rarely
from hoplab.model.units import DURATION, Nanoseconds, written

ROUTINGS = ("static", "babeld", "program")


class Routing(Section):
    """Where routes come from. Each trial starts a daemon anew, and times it."""

    type: Annotated[str, one_of(*ROUTINGS, what="routing")] = "static"
    """static: shortest paths. program: your own daemon."""
    hello: Annotated[Nanoseconds, DURATION.within("100ms", "1min")] = written("4s")
    """babeld's hello interval. Any daemon has 30 s and 30 of these to find its routes."""
    run: Arguments | None = rarely(None)
    """Your daemon and its arguments. It stays in the foreground, and sets the kernel's routes."""
    env: Environment = rarely({})
    """More environment variables for it."""
    port: Port | None = rarely(None)
    """The UDP port on which it speaks, so that the filter can keep strangers from it."""

    @model_validator(mode="after")
    def _keys_apply(self) -> Self:
        if self.type == "program" and not (self.run and self.port):
            raise ValueError("your own daemon needs the keys run and port.")
        if self.type != "program" and (self.run or self.env or self.port):
            raise ValueError("run, env and port are for your own daemon. Add type: program.")
        return self

    @property
    def program(self) -> Program | None:
        return Program.model_construct(run=self.run, env=self.env) if self.run else None
