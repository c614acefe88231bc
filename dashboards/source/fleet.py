"""Fleet health."""

from grafana_foundation_sdk.builders import dashboard, table
from grafana_foundation_sdk.models.dashboard import DataTransformerConfig
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

from .panels import board, leading_to, lines, listing, number
from .queries import PROMETHEUS, Sql, promql

_CPU = "rate(hoplab_cpu_seconds_total[$__rate_interval])"
_SENT = 'hoplab_throughput_bits_per_second{direction="sent"}'


def _alerts() -> table.Panel:
    firing = promql('max by (alertname, node, severity) (ALERTS{alertstate="firing"})')
    hidden = DataTransformerConfig(
        id_val="organize", options={"excludeByName": {"Time": True, "Value": True}}
    )
    panel = table.Panel().title("Alerts").datasource(PROMETHEUS).span(12).height(8)
    panel.with_target(firing.instant().format(PromQueryFormat.TABLE))
    return panel.with_transformation(hidden).no_value("None")


def fleet() -> dashboard.Dashboard:
    made = board("fleet", "Which nodes are there, and how they are.").refresh("5s")
    made.time("now-1h", "now")
    for panel in (
        number("Nodes online", promql("sum(hoplab_node_up)").instant()),
        number("Nodes silent", promql("sum(hoplab_node_silent_seconds > bool 60)").instant()),
        number("Runs going", Sql("SELECT count(*) FROM runs WHERE status = 'running'")),
        number("Runs waiting", Sql("SELECT count(*) FROM runs WHERE status = 'queued'")),
        _alerts(),
        leading_to(
            listing(
                "Enrolled nodes",
                """SELECT node, virtual, seen_at AS "last came or went", run::text
                FROM nodes ORDER BY node""",
            ),
            "live",
        )
        .span(12)
        .height(8),
        lines("CPU", "percentunit", promql(_CPU), "100% is one core."),
        lines("Sent", "bps", promql(_SENT), "On the interface that experiments use."),
        lines("Silence", "s", promql("hoplab_node_silent_seconds"), "Since a node's last word."),
        lines("Battery", "percentunit", promql("hoplab_battery_ratio")).max(1),
        lines("Temperature", "celsius", promql("hoplab_temperature_celsius")),
        lines(
            "Measured power",
            "watt",
            promql("hoplab_power_watts", "{{node}} ({{source}})"),
            "With idle draw.",
        ),
        leading_to(
            listing(
                "Latest runs",
                """SELECT run::text, name, status, trials_finished AS trials, created_at AS queued,
                coalesce(error, waiting_for) AS note FROM runs ORDER BY created_at DESC LIMIT 50""",
            ),
            "run",
            "live",
            "cost",
        ),
    ):
        made.with_panel(panel)
    return made
