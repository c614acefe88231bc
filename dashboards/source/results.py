"""Stored results. These read only PostgreSQL, so they outlast Prometheus' retention."""

from collections.abc import Iterable

from grafana_foundation_sdk.builders import dashboard
from grafana_foundation_sdk.cog.builder import Builder
from grafana_foundation_sdk.models.dashboard import Panel

from .live import TRIALS
from .panels import bars, board, leading_to, listing, number
from .queries import Sql, chosen, run_variable, variable

_RUN, _OTHER = chosen(), chosen("other")
_ENDED = "finished_at IS NOT NULL"
_MEANS = "Means over the repetitions that succeeded. The table has their intervals."
_FIGURES = (
    ("Median round-trip time", "ms", "rtt_ms.median"),
    ("Throughput", "bps", "throughput_bps"),
    ("Jitter", "ms", "jitter_ms"),
    ("Loss", "percentunit", "loss"),
)
_OF_ROUTING = (
    ("Delivered", "percentunit", "delivery_ratio"),
    ("Overhead of all daemons", "bps", "control_bps"),
    ("Time to converge", "ms", "converged_ms"),
    ("Time to the first reply", "ms", "first_reply_ms"),
    ("Path stretch", "none", "stretch"),
    ("Route changes", "none", "route_changes"),
)
_CASE = "concat_ws('; ', nullif(a.params, ''), a.label)"
_IN_ORDER = "ORDER BY a.measurement, a.point"


def _stored(
    name: str, about: str, where: str, panels: Iterable[Builder[Panel]]
) -> dashboard.Dashboard:
    made = board(name, about).timepicker(dashboard.TimePicker().hidden(True))
    made.with_variable(run_variable("run", "Run", where))
    runs = f"{_RUN}, {_OTHER}" if name == "compare" else _RUN
    head = f"""SELECT run::text, name, status, trials_finished AS trials,
        started_at AS started, array_to_string(tags, ' ') AS tags, note, error
        FROM runs WHERE run IN ({runs})"""
    for panel in (leading_to(listing("", head), "run").height(4), *panels):
        made.with_panel(panel)
    return made


def _of_figure(figure: str, columns: str, tables: str = "summary a") -> str:
    return f"""SELECT {_CASE} AS "case", {columns} FROM {tables}
        WHERE a.run = {_RUN} AND a.figure = '{figure}' AND a.mean IS NOT NULL {_IN_ORDER}"""


def run() -> dashboard.Dashboard:
    every = f"""SELECT params AS point, label AS measurement, figure, unit, source, n, mean,
        low AS "95% from", high AS "95% to" FROM summary a WHERE run = {_RUN} {_IN_ORDER}"""
    panels = [
        *(
            bars(title, unit, _of_figure(figure, "mean"), _MEANS)
            for title, unit, figure in _FIGURES
        ),
        listing("Figures with their intervals", every).height(12),
        listing("Trials", TRIALS),
    ]
    return _stored("run", "What one run measured.", _ENDED, panels)


def compare() -> dashboard.Dashboard:
    single = f"NOT EXISTS (SELECT FROM summary WHERE run IN ({_RUN}, {_OTHER}) AND point > 0)"
    both = f"""summary a JOIN summary b ON b.run = {_OTHER} AND (a.params = b.params OR {single})
        AND (a.measurement, a.type, a.figure) = (b.measurement, b.type, b.figure)"""
    every = f"""SELECT {_CASE} AS "case", a.figure, a.unit,
        a.mean AS "run", a.low AS "run from", a.high AS "run to",
        b.mean AS "other", b.low AS "other from", b.high AS "other to",
        100 * (b.mean / nullif(a.mean, 0) - 1) AS "change, %",
        a.source AS "run's source", b.source AS "other's source"
        FROM {both} WHERE a.run = {_RUN} {_IN_ORDER}"""
    columns = 'a.mean AS "run", b.mean AS "other"'
    panels = [
        *(
            bars(title, unit, _of_figure(figure, columns, both), _MEANS)
            for title, unit, figure in _FIGURES
        ),
        listing(
            "Means and 95% intervals", every, "`hoplab compare` tests which have moved."
        ).height(12),
    ]
    made = _stored("compare", "The points that two runs share.", _ENDED, panels)
    return made.with_variable(run_variable("other", "Other", _ENDED))


def routing() -> dashboard.Dashboard:
    rows = f"FROM figures WHERE run = {_RUN} AND type = 'routing'"

    def means(name: str) -> str:
        return f"""SELECT coalesce(nullif(params, ''), 'all') AS "case", avg(value) AS mean {rows}
            AND figure = 'routing.{name}' GROUP BY point, 1 ORDER BY point"""

    every = f"""SELECT params AS point, figure, count(*) AS n, avg(value) AS mean,
        min(value) AS least, max(value) AS most {rows}
        GROUP BY figures.point, params, figure ORDER BY figures.point, figure"""
    each = "Means over the trials that succeeded. A report has their intervals."
    panels = [
        *(bars(title, unit, means(name), each) for title, unit, name in _OF_ROUTING),
        listing("All figures", every).height(12),
    ]
    has_daemon = "run IN (SELECT run FROM figures WHERE type = 'routing')"
    return _stored("routing", "What a routing daemon delivered, and its cost.", has_daemon, panels)


def _by_role(columns: str, needs: str, label: str = "role") -> str:
    return f"""SELECT concat_ws('; ', nullif(params, ''), {label}) AS "case", {columns} FROM roles
        WHERE run = {_RUN} AND {needs} IS NOT NULL GROUP BY point, place, 1 ORDER BY point, place"""


def cost() -> dashboard.Dashboard:
    def added(figure: str) -> str:
        columns = 'added, added_low AS "95% from", added_high AS "95% to"'
        return _of_figure(figure, columns, "(SELECT * FROM summary WHERE added IS NOT NULL) a")

    paired = "Less the baseline's, paired by repetition."
    each = "Means over the trials that succeeded."
    metered = "concat(role, ' (', energy_source, ')')"
    times = "avg(sign_ms) AS signing, avg(verify_ms) AS verifying"
    counts = "avg(signatures_made)::float8 AS made, avg(signatures_checked)::float8 AS checked"
    scoped = "concat(role, ' (', replace(cpu_scope, '_', ' '), ')')"
    panels = [
        bars("Round-trip time added", "ms", added("rtt_ms.median"), paired),
        bars("Throughput gained or lost", "bps", added("throughput_bps"), paired),
        bars("Time for a packet", "ms", _by_role(times, "coalesce(sign_ms, verify_ms)"), each),
        bars("Signatures in a trial", "short", _by_role(counts, "signatures_made"), each),
        bars(
            "CPU time in a trial",
            "s",
            _by_role('avg(cpu_seconds) AS "CPU"', "cpu_seconds", scoped),
            each,
        ).span(8),
        bars(
            "Energy in a trial",
            "joule",
            _by_role("avg(joules) AS energy", "joules", metered),
            "Above idle. A faster flow moves more data, so see the next panel too.",
        ).span(8),
        bars(
            "Energy for each MB delivered",
            "joule",
            _by_role("avg(joules_per_byte) * 1e6 AS energy", "joules_per_byte", metered),
            "Each bar names its source. Unlike sources cannot be compared.",
        ).span(8),
    ]
    return _stored("cost", "What signing adds, and what each node spends.", _ENDED, panels)


def paper() -> dashboard.Dashboard:
    rows = f"FROM comparisons WHERE run = {_RUN}"

    def counted(title: str, condition: str) -> Builder[Panel]:
        return number(title, Sql(f"SELECT count(*) {rows} AND {condition}"))

    beside = f"""SELECT figure || CASE WHEN calibrated THEN ' (calibrated)' ELSE '' END AS figure,
        reference AS paper, value AS replay {rows} AND unit = ${{unit:sqlstring}} ORDER BY place"""
    every = f"""SELECT figure, unit, reference AS paper, value AS replay, low AS "95% from",
        high AS "95% to", calibrated, verdict, note {rows} ORDER BY place"""
    panels = [
        counted("Predictions that agree", "NOT calibrated AND verdict = 'agrees'"),
        counted("Predictions that miss", "NOT calibrated AND verdict = 'misses'"),
        counted("Calibrated, so no test", "calibrated"),
        counted("Not tested", "NOT calibrated AND verdict IS NULL"),
        bars("Paper and replay, in $unit", "none", beside).span(24).height(12),
        listing("Every figure", every, "Calibrated figures were used to set the emulation.").height(
            12
        ),
    ]
    # A replay of a run has that run's id here, and a study's name never looks like one.
    studies = f"{_ENDED} AND replay_of !~ '^[0-9a-f-]{{36}}$'"
    made = _stored("paper", "A study's replay beside its published figures.", studies, panels)
    return made.with_variable(
        variable("unit", "Unit", f"SELECT unit {rows} GROUP BY 1 ORDER BY min(place)")
    )
