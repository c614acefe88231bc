"""A plot that the experiment's author chooses."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from hoplab.experiment.expect import Figure, Selector
from hoplab.model.section import Section, Text, fold, one_of, rarely

Variable = Annotated[Text, AfterValidator(lambda text: fold(text).removeprefix("$"))]
Scale = Annotated[Literal["linear", "log"], one_of("linear", "log", what="scale")]
Label = Annotated[Text, Field(max_length=200)]


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


class PlotSpec(Section):
    """Means over the repetitions, with their intervals. A variable is one of the sweep, a key of
    the measurement, or one of hops, speed, measurement and run."""

    y: Annotated[
        list[Figure],
        Field(min_length=1, max_length=4),
        BeforeValidator(_listed, json_schema_input_type=list[str] | str),
    ]
    """A figure, as for `expect`. Several get a panel each."""
    x: Variable
    """The variable along the axis. One whose values are words gives bars."""
    series: Variable | None = rarely(None)
    """The variable that gets a line for each of its values."""
    facets: Variable | None = rarely(None)
    """The variable that gets a panel for each of its values."""
    measure: Any = None
    """Which measurements, as for `expect`. Default: all that give the figure."""
    where: dict[str, Any] = rarely({})
    """Which points: values of the sweep's variables."""
    x_scale: Scale | None = rarely(None)
    """Default: log if the values span more than a factor of 30."""
    y_scale: Scale | None = rarely(None)
    """As for x."""
    name: Annotated[str, Field(pattern="^[A-Za-z0-9][A-Za-z0-9-]{0,62}$")] | None = rarely(None)
    """For its files: letters, digits and dashes. Default: plot-1, plot-2 and so on."""
    title: Label | None = rarely(None)
    """For its heading and caption."""
    x_label: Label | None = rarely(None)
    """In place of the variable's name."""
    y_label: Label | None = rarely(None)
    """In place of the figure's name and unit."""

    @property
    def variables(self) -> dict[str, str]:
        """By key."""
        given = {"x": self.x, "series": self.series, "facets": self.facets}
        return {key: variable for key, variable in given.items() if variable}

    @property
    def selectors(self) -> list[Selector]:
        return [Selector(figure=each, measure=self.measure, where=self.where) for each in self.y]
