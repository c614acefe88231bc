"""Who hears whom, from the run that `hoplab survey` makes."""

from uuid import UUID

from rich.text import Text

from hoplab.kinds.measurements import figures_of
from hoplab.kinds.measurements.survey import SurveyFigures
from hoplab.model.results.base import Result
from hoplab.model.results.environment import RadioResult
from hoplab.model.results.run import RunResult
from hoplab.output.remarks import describe_radio
from hoplab.output.terminal.console import print_parts, table, text

_RELIABLE = 0.9


class SurveyResult(Result):
    run: UUID
    probes: int
    heard: dict[str, dict[str, float]]
    """By listener, then by sender: the share of full-size probes that arrived."""
    radio: RadioResult | None
    warnings: list[str]


def survey_of(run: RunResult) -> SurveyResult | None:
    """A pair that is out of range makes the run invalid, and is what a survey is there to show."""
    for trial in run.trials:
        for measurement in trial.measurements:
            if isinstance(found := figures_of(measurement), SurveyFigures) and found.heard:
                cells = [f.message for f in trial.topology.faults if f.kind != "dead_link"]
                return SurveyResult(
                    run=run.id,
                    probes=found.count,
                    heard=found.heard,
                    radio=trial.radio,
                    warnings=[*dict.fromkeys(cells), *trial.warnings],
                )
    return None


def print_survey(survey: SurveyResult) -> None:
    links = survey.radio.links if survey.radio else []
    signals = {(link.at, link.to): link.signal_dbm for link in links}

    def cell(listener: str, sender: str) -> Text:
        if (share := survey.heard[listener].get(sender)) is None:
            return Text(".", "dim")
        signal = signals.get((listener, sender))
        said = f"{share:.0%}" + (f" {signal:.0f} dBm" if signal else "")
        return Text(said, "green" if share >= _RELIABLE else "yellow" if share else "bold red")

    grid = table("", *(f"from {sender}" for sender in survey.heard))
    for listener in survey.heard:
        grid.add_row(text(f"at {listener}"), *(cell(listener, sender) for sender in survey.heard))
    where = describe_radio(survey.radio) if survey.radio else "Virtual nodes"
    notes = (text(f"Warning: {warning}", "yellow") for warning in survey.warnings)
    print_parts(
        [text(where), f"Of {survey.probes} full-size probes, with no filter:", grid, *notes]
    )
