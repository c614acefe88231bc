"""The two data sources, and queries for them."""

from dataclasses import dataclass, field
from typing import Self

from grafana_foundation_sdk.builders import dashboard, prometheus
from grafana_foundation_sdk.cog.builder import Builder
from grafana_foundation_sdk.cog.variants import Dataquery
from grafana_foundation_sdk.models.common import DataSourceRef
from grafana_foundation_sdk.models.dashboard import VariableRefresh

PROMETHEUS = DataSourceRef(type_val="prometheus", uid="hoplab-prometheus")
POSTGRES = DataSourceRef(type_val="grafana-postgresql-datasource", uid="hoplab-postgres")


@dataclass
class Sql(Dataquery, Builder[Dataquery]):
    """The SDK has no builder for PostgreSQL."""

    text: str
    ref_id: str = "A"
    form: str = field(default="table", kw_only=True)

    def build(self) -> Self:
        return self

    def to_json(self) -> dict[str, object]:
        raw = {"editorMode": "code", "rawQuery": True, "rawSql": " ".join(self.text.split())}
        return raw | {"datasource": POSTGRES, "format": self.form, "refId": self.ref_id}


def promql(expression: str, legend: str = "{{node}}") -> prometheus.Dataquery:
    query = prometheus.Dataquery().datasource(PROMETHEUS).ref_id("A")
    return query.expr(expression).legend_format(legend).range()


def chosen(variable: str = "run") -> str:
    """A run variable in SQL. A URL can set it to anything, and an empty lab leaves it empty."""
    return f"nullif(${{{variable}:sqlstring}}, '')::uuid"


def variable(name: str, label: str, query: str) -> dashboard.QueryVariable:
    made = dashboard.QueryVariable(name).label(label).datasource(POSTGRES)
    return made.query(" ".join(query.split())).refresh(VariableRefresh.ON_DASHBOARD_LOAD)


def run_variable(name: str, label: str, where: str) -> dashboard.QueryVariable:
    return variable(
        name,
        label,
        f"""SELECT run::text AS __value, concat_ws(', ', name, left(run::text, 8),
        nullif(array_to_string(tags, ' '), ''), status) AS __text
        FROM runs WHERE {where} ORDER BY created_at DESC LIMIT 10000""",
    )
