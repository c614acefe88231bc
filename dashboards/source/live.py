"""A run while it goes."""

from grafana_foundation_sdk.builders import dashboard, nodegraph, timeseries

from .panels import board, lines, listing, number
from .queries import POSTGRES, Sql, chosen, promql, run_variable

_RUN = chosen()
_LATEST = f"""run = {_RUN}
    AND trial = (SELECT trial FROM trials WHERE run = {_RUN} ORDER BY position DESC LIMIT 1)"""
TRIALS = f"""SELECT trial, params AS point, repeat, status,
    CASE proven WHEN true THEN 'proven' WHEN false THEN 'broken' END AS proof,
    enforcement, started_at AS started, error, warnings
    FROM trials WHERE run = {_RUN} ORDER BY position DESC"""


def _rate(counter: str) -> str:
    return f"rate(hoplab_{counter}_total[$__rate_interval])"


def _by_role(title: str, unit: str, metric: str, about: str, more: str = "") -> timeseries.Panel:
    of_this_run = f'({metric}) * on (node) group_left (role) hoplab_run_info{{run="$run"}}'
    return lines(title, unit, promql(of_this_run, "{{role}}" + more), about)


def _topology() -> nodegraph.Panel:
    # The panel throws on a result without rows, because the data source then drops the columns.
    nodes = f"""WITH latest AS (SELECT role, node, place FROM roles WHERE {_LATEST})
        SELECT id, mainstat, title FROM (
            SELECT role AS id, role AS mainstat, node AS title, place FROM latest
            UNION ALL SELECT 'none', '', 'No trial yet', 0 WHERE NOT EXISTS (SELECT FROM latest)
        ) shown ORDER BY place"""
    edges = f"""SELECT source || ' ' || target AS id, source, target, state AS mainstat,
        CASE state WHEN 'proven' THEN 'green' WHEN 'planned' THEN 'gray' ELSE 'red' END AS color
        FROM links WHERE {_LATEST}"""
    about = "Of the latest trial. Links work both ways. Grey: not judged yet. Red: dead, or a leak."
    panel = nodegraph.Panel().title("Topology").description(about).datasource(POSTGRES)
    return panel.targets([Sql(nodes, "nodes"), Sql(edges, "edges")]).span(24).height(8)


def _trial_marks() -> dashboard.AnnotationQuery:
    # Grafana reads an annotation's text as HTML.
    query = f"""SELECT started_at AS time, coalesce(finished_at, now()) AS timeend, status AS tags,
        replace(replace(concat('Trial ', trial, ' ', params), '&', '&amp;'), '<', '&lt;') AS text
        FROM trials WHERE run = {_RUN} ORDER BY position DESC LIMIT 500"""
    marks = dashboard.AnnotationQuery().name("Trials").datasource(POSTGRES)
    return marks.enable(True).icon_color("blue").target(Sql(query, "Anno"))


def live() -> dashboard.Dashboard:
    made = board("live", "For watching. Publish the stored results.").refresh("5s")
    made.time("now-5m", "now").annotation(_trial_marks())
    # With queued runs, since `hoplab run` prints the link before its run has started.
    made.with_variable(run_variable("run", "Run", "true"))
    for panel in (
        number("Trials planned", Sql(f"SELECT trials_planned FROM runs WHERE run = {_RUN}")),
        number("Finished", Sql(f"SELECT trials_finished FROM runs WHERE run = {_RUN}")),
        number("Proven", Sql(f"SELECT count(*) FROM trials WHERE run = {_RUN} AND proven")),
        number("Broken", Sql(f"SELECT count(*) FROM trials WHERE run = {_RUN} AND NOT proven")),
        _topology(),
        _by_role("Round-trip time", "s", "hoplab_rtt_seconds", "Of the last probe answered."),
        _by_role("Jitter", "s", "hoplab_jitter_seconds", "RFC 3550, of the last RTT or UDP flow."),
        _by_role("Probes lost", "percentunit", "hoplab_loss_ratio", "In the last RTT measurement."),
        _by_role(
            "Throughput",
            "bps",
            'hoplab_throughput_bits_per_second{direction="sent"}',
            "Sent on each node's interface, with headers and signatures.",
        ),
        _by_role("CPU", "percentunit", _rate("cpu_seconds"), "100% is one core of the real node."),
        _by_role(
            "Power",
            "watt",
            f"hoplab_power_watts or on (node) {_rate('energy_joules')}",
            "A meter's reading with idle draw, or else the CPU's modelled draw above idle.",
            " ({{source}})",
        ),
        _by_role("Signatures made", "ops", _rate("signatures_made"), "At each hop."),
        _by_role("Signatures checked", "ops", _rate("signatures_checked"), "At each hop."),
        _by_role("Packets rejected", "pps", _rate("packets_rejected"), "At each hop."),
        listing("Trials", TRIALS),
    ):
        made.with_panel(panel)
    return made
