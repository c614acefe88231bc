"""The few kinds of panel that the dashboards use, each with one look."""

from grafana_foundation_sdk.builders import barchart, dashboard, stat, table, timeseries
from grafana_foundation_sdk.builders.common import (
    ReduceDataOptions,
    VizLegendOptions,
    VizTooltipOptions,
)
from grafana_foundation_sdk.builders.prometheus import Dataquery as PromQuery
from grafana_foundation_sdk.models import common
from grafana_foundation_sdk.models.dashboard import (
    DashboardCursorSync,
    DashboardLinkType,
    DynamicConfigValue,
    FieldColorModeId,
)

from .queries import POSTGRES, PROMETHEUS, Sql

_TITLES = {
    "fleet": "Fleet health",
    "live": "Live run",
    "run": "Finished run",
    "compare": "Two runs compared",
    "routing": "Routing",
    "cost": "Cost of cryptography and energy",
    "paper": "Replay against the paper",
}
_COLOURS = {
    "green": ("succeeded", "agrees", "proven"),
    "red": ("failed", "invalid", "misses", "moved", "broken"),
    "blue": ("running",),
}


def board(name: str, description: str) -> dashboard.Dashboard:
    made = dashboard.Dashboard(_TITLES[name]).uid(f"hoplab-{name}").description(description)
    made.tags(["hoplab"]).readonly().tooltip(DashboardCursorSync.CROSSHAIR)
    for other, title in _TITLES.items():
        if other != name:
            link = dashboard.DashboardLink(title).type(DashboardLinkType.LINK)
            made.link(link.url(f"/d/hoplab-{other}").include_vars(True))
    return made


def _legend() -> VizLegendOptions:
    below = VizLegendOptions().placement(common.LegendPlacement.BOTTOM)
    return below.display_mode(common.LegendDisplayMode.LIST).show_legend(True)


def _tooltip() -> VizTooltipOptions:
    return VizTooltipOptions().mode(common.TooltipDisplayMode.MULTI).sort(common.SortOrder.NONE)


def lines(title: str, unit: str, query: PromQuery | Sql, about: str = "") -> timeseries.Panel:
    panel = timeseries.Panel().title(title).description(about).unit(unit).span(8).height(8)
    panel.datasource(POSTGRES if isinstance(query, Sql) else PROMETHEUS).with_target(query)
    return panel.legend(_legend()).tooltip(_tooltip()).axis_soft_min(0).line_width(2)


def bars(title: str, unit: str, query: str, about: str = "") -> barchart.Panel:
    """The query's first column names the bars, and each other is a series."""
    panel = barchart.Panel().title(title).description(about).unit(unit).span(12).height(10)
    panel.datasource(POSTGRES).with_target(Sql(query)).legend(_legend()).tooltip(_tooltip())
    panel.orientation(common.VizOrientation.HORIZONTAL).axis_soft_min(0)
    return panel.x_tick_label_max_length(60).no_value("Not measured in this run")


def number(title: str, query: PromQuery | Sql) -> stat.Panel:
    panel = stat.Panel().title(title).unit("none").span(6).height(4).with_target(query)
    panel.datasource(POSTGRES if isinstance(query, Sql) else PROMETHEUS)
    panel.color_scheme(dashboard.FieldColor().mode(FieldColorModeId.FIXED).fixed_color("text"))
    panel.reduce_options(ReduceDataOptions().calcs(["lastNotNull"]))
    return panel.graph_mode(common.BigValueGraphMode.NONE)


def listing(title: str, query: str, about: str = "") -> table.Panel:
    panel = table.Panel().title(title).description(about).span(24).height(9).filterable(True)
    coloured = {word: {"color": colour} for colour, words in _COLOURS.items() for word in words}
    marks = [
        DynamicConfigValue("mappings", [{"type": "value", "options": coloured}]),
        DynamicConfigValue("color", {"mode": "fixed", "fixedColor": "text"}),
        DynamicConfigValue("custom.cellOptions", {"type": "color-text"}),
    ]
    panel.override_by_regexp("/^(status|proof|verdict)$/", marks)
    return panel.datasource(POSTGRES).with_target(Sql(query))


def leading_to(panel: table.Panel, *boards: str) -> table.Panel:
    """Makes links of its `run` column."""
    url = "/d/hoplab-{}?var-run=${{__value.raw}}"
    links = [{"title": _TITLES[name], "url": url.format(name)} for name in boards]
    return panel.override_by_name("run", [DynamicConfigValue("links", links)])
