"""Every query of every dashboard, sent as Grafana would to the real Prometheus and PostgreSQL."""

import json
import re
import subprocess
import time
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from string import Template

import httpx
import psycopg
import pytest
import yaml
from psycopg.rows import dict_row

from dashboards import source
from hoplab.studies import replay
from tests.support.harness import CHAIN, ODD_NAME, ROOT, Lab, eventually, flow, rtt
from tests.support.watched import install_grafana, start_of_grafana

pytestmark = pytest.mark.slow

FOLDER = ROOT / "dashboards"
BOARDS = {path.stem: json.loads(path.read_text()) for path in sorted(FOLDER.glob("*.json"))}
NUMBERS = (int, float, Decimal)
# Grafana's name for the unit that a metric's or a figure's name gives.
UNITS = {
    r"rate\(hoplab_cpu": "percentunit",
    r"hoplab_\w+_ratio|'loss'|delivery_ratio": "percentunit",
    r"hoplab_(rtt|jitter|node_silent)_seconds|avg\(cpu_seconds": "s",
    r"_bits_per_second|_bps": "bps",
    r"_ms\b": "ms",
    r"power_watts": "watt",
    r"celsius": "celsius",
    r"avg\(joules": "joule",
}


class Grafana:
    """Its data sources, from the provisioning file and the environment that the lab gave it."""

    def __init__(self, env):
        provisioned = Path(env["GF_PATHS_PROVISIONING"], "datasources/hoplab.yml").read_text()
        sources = yaml.safe_load(Template(provisioned).substitute(env))["datasources"]
        self.sources = {(each["type"], each["uid"]): each for each in sources}
        [database] = (each for each in sources if "user" in each)
        who = f"{database['user']}:{database['secureJsonData']['password']}"
        url = f"postgresql://{who}@{database['url']}/{database['jsonData']['database']}"
        self._postgres = psycopg.connect(url, autocommit=True, row_factory=dict_row)
        self.since = time.time()

    def sql(self, text, **variables):
        def quoted(match):
            return "'" + variables[match[1]].replace("'", "''") + "'"

        assert "$" not in re.sub(r"\$\{\w+:sqlstring\}|\$'", "", text), text
        return self._postgres.execute(re.sub(r"\$\{(\w+):sqlstring\}", quoted, text)).fetchall()

    def ask(self, target, variables):
        found = self.sources[target["datasource"]["type"], target["datasource"]["uid"]]
        if "rawSql" in target:
            return self.sql(target["rawSql"], **variables)
        query = Template(target["expr"]).substitute(variables, __rate_interval="4s")
        span = {"start": self.since, "end": time.time(), "step": 1} if target["range"] else {}
        url = f"{found['url']}/api/v1/{'query_range' if span else 'query'}"
        answer = httpx.get(url, params={"query": query} | span, trust_env=False)
        return answer.raise_for_status().json()["data"]["result"]


@pytest.fixture(scope="module")
def grafana(watched):
    return Grafana(watched.grafana_start()[1])


@pytest.fixture(scope="module")
def runs(watched, grafana):
    """By dashboard: the values of its variables."""
    hoplab, lab, sweep = watched.hoplab, watched.lab, watched.sweep["id"]
    measure = [rtt(60, "100ms", timeout="200ms"), flow("udp", duration="1s")]
    live = hoplab.start(
        "run",
        hoplab.write({"protocol": "scp", "measure": measure, "misbehave": {"b": {"tamper": 0.3}}}),
        "--json",
    )
    done = hoplab.finish(live)
    live = json.loads(done.stdout)["id"]
    port = watched.grafana_start()[1]["GF_SERVER_HTTP_PORT"]
    assert f"Grafana: http://127.0.0.1:{port}/d/hoplab-live?var-run={live}\n" in done.stderr

    short = yaml.safe_load(replay.source("scp-four-pda", "short", native=True))
    short |= {"repeat": 1, "measure": [rtt(5, "20ms")]}
    body = {"source": json.dumps(short), "study": "scp-four-pda", "virtual": True}
    paper = lab.api.post("/api/v1/runs", json=body).json()["id"]
    routed = hoplab.run(routing={"type": "babeld", "hello": "250ms"}, measure=[rtt(20, "50ms")])
    other = hoplab.json("replay", sweep)["id"]
    eventually(
        lambda: len(grafana.sql("SELECT DISTINCT run FROM comparisons")), lambda now: now >= 2
    )
    chosen = {"live": {"run": live}, "paper": {"run": paper, "unit": "ms"}}
    chosen["routing"] = {"run": routed["id"]}
    return {name: chosen.get(name, {"run": sweep, "other": other}) for name in BOARDS}


def check_shape(panel, frames):
    rows = frames[0]
    if "metric" in rows[0]:
        wanted = re.findall(r"\{\{(\w+)\}\}", panel["targets"][0]["legendFormat"])
        if panel["type"] == "timeseries":
            assert all(row["values"] and set(wanted) <= set(row["metric"]) for row in rows)
            assert any(float(value) > 0 for row in rows for _, value in row["values"])
        assert panel["type"] != "stat" or len(rows) == 1
    elif panel["type"] == "stat":
        assert [[type(value) for value in row.values()] for row in rows] == [[int]]
    elif panel["type"] == "barchart":
        names, *series = zip(*(row.values() for row in rows), strict=True)
        assert all(isinstance(name, str) for name in names) and len(set(names)) == len(names)
        assert series and all(any(isinstance(v, NUMBERS) for v in each) for each in series)
    elif panel["type"] == "nodeGraph":
        assert [target["refId"] for target in panel["targets"]] == ["nodes", "edges"]
        assert [node["id"] for node in rows] == list("abcd")
        assert [(e["source"], e["target"], e["color"]) for e in frames[1]] == [
            (*pair, "green") for pair in ("ab", "bc", "cd")
        ]
    else:
        assert panel["type"] == "table"
        overrides = (each["matcher"] for each in panel["fieldConfig"]["overrides"])
        assert all(each["options"] in rows[0] for each in overrides if each["id"] == "byName")


@pytest.mark.parametrize("name", BOARDS)
def test_every_query_gives_data_in_the_shape_that_its_panel_needs(grafana, runs, name):
    board, values = BOARDS[name], runs[name]
    for variable in board["templating"].get("list", []):
        offered = grafana.ask({"rawSql": variable["query"], **variable}, values)
        assert values[variable["name"]] in [next(iter(row.values())) for row in offered]
    for panel in board["panels"]:
        frames = [grafana.ask(target, values) for target in panel["targets"]]
        assert all(frames), panel["title"]
        check_shape(panel, frames)
    for annotation in board["annotations"].get("list", []):
        [mark] = grafana.ask(annotation["target"], values)
        assert isinstance(mark["time"], datetime) and mark["time"] < mark["timeend"]
        assert (mark["text"].strip(), mark["tags"]) == ("Trial 0", "succeeded")


def test_every_query_works_in_an_empty_lab_and_for_a_queued_run(fresh):
    stand_in = install_grafana(fresh)
    lab = Lab(fresh)
    grafana = Grafana(start_of_grafana(stand_in)[1])

    def ask_all(run):
        values = {"run": run, "other": run, "unit": ""}
        for board in BOARDS.values():
            for variable in board["templating"].get("list", []):
                grafana.ask({"rawSql": variable["query"], **variable}, values)
            for annotation in board["annotations"].get("list", []):
                assert grafana.ask(annotation["target"], values) == []
            for panel in board["panels"]:
                frames = [grafana.ask(target, values) for target in panel["targets"]]
                if panel["type"] == "nodeGraph":
                    assert frames == [[{"id": "none", "mainstat": "", "title": "No trial yet"}], []]

    ask_all("")
    fresh("node", "drain", "v1", "v2", "v3", "v4")
    body = {"source": json.dumps(CHAIN | {"measure": [rtt(1)]}), "virtual": True}
    queued = lab.api.post("/api/v1/runs", json=body).raise_for_status().json()["id"]
    ask_all(queued)
    [variable] = BOARDS["live"]["templating"]["list"]
    [offered] = grafana.sql(variable["query"])
    assert offered["__value"] == queued and offered["__text"].endswith("queued")


@pytest.mark.parametrize("name", BOARDS)
def test_units_and_links_are_right(name):
    board = BOARDS[name]
    for panel in (each for each in board["panels"] if each["type"] in ("timeseries", "barchart")):
        query = json.dumps(panel["targets"])
        if unit := next((unit for mark, unit in UNITS.items() if re.search(mark, query)), None):
            assert panel["fieldConfig"]["defaults"]["unit"] == unit, panel["title"]
    assert {link["url"] for link in board["links"]} == {
        f"/d/hoplab-{n}" for n in BOARDS if n != name
    }
    assert not any("placement" in link for link in board["links"])
    assert set(re.findall(r"/d/([\w-]+)", json.dumps(board))) <= {b["uid"] for b in BOARDS.values()}
    assert name in ("fleet", "live") or "hoplab-prometheus" not in json.dumps(board)


def test_the_json_is_what_the_source_gives():
    written = {path.name: path.read_text() for path in FOLDER.glob("*.json")}
    assert written == source.files(), "run `make dashboards`"


def test_the_views_hold_the_results_own_figures(watched, grafana, runs):
    def of(run, query):
        return grafana.sql(query + " WHERE run = ${run:sqlstring}::uuid", run=run["id"])

    sweep, keys = watched.sweep, ("measurement", "figure", "n", "mean", "low", "high")
    assert of(sweep, "SELECT name FROM runs") == [{"name": ODD_NAME}]
    assert of(sweep, "SELECT measurement, figure, n, mean, low, high FROM summary") == [
        {key: row[key] for key in keys} for row in sweep["summary"]
    ]
    medians = [
        r["value"] for r in of(sweep, "SELECT * FROM figures") if r["figure"] == "rtt_ms.median"
    ]
    assert sorted(medians) == sorted(
        m["rtt_ms"]["median"] for t in sweep["trials"] for m in t["measurements"][:2]
    )
    assert of(watched.broken, "SELECT * FROM figures") == []
    assert {"source": "c", "target": "a", "state": "leak"} in of(
        watched.broken, "SELECT source, target, state FROM links"
    )


def test_live_counts_add_up_to_the_stored_ones(watched):
    def counted():
        rows = watched.lab.query('hoplab_signatures_checked_total{node="v2"}')
        return float(rows[0]["value"][1])

    time.sleep(2.5)
    before = counted()
    [trial] = watched.hoplab.run(protocol="scp", measure=[rtt(25)])["trials"]
    stored = trial["nodes"]["b"]["packets"]["signatures_checked"]
    # The live count also has the probes of the proofs.
    assert (
        eventually(lambda: counted() - before, lambda now: now >= stored)
        and counted() - before < stored + 25
    )


def test_the_reader_sees_only_the_views_and_a_variable_stays_text(grafana, runs):
    for refused in (
        "SELECT * FROM public.tokens",
        "SELECT * FROM public.runs",
        "DELETE FROM runs",
        "CREATE TABLE public.mine ()",
        "CREATE TABLE views.mine ()",
    ):
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            grafana.sql(refused)
    [head] = BOARDS["run"]["panels"][0]["targets"]
    with pytest.raises(psycopg.errors.InvalidTextRepresentation):
        grafana.ask(head, {"run": "'; drop table runs; --"})
    assert grafana.ask(head, {"run": ""}) == []


def test_runs_from_before_the_views_come_into_them(watched, grafana, runs):
    query = "SELECT * FROM summary ORDER BY run, point, measurement, figure"
    eventually(
        lambda: grafana.sql(
            "SELECT run FROM runs WHERE status = 'succeeded' EXCEPT SELECT run FROM summary"
        ),
        lambda now: not now,
    )
    before = grafana.sql(query)
    with psycopg.connect(watched.lab.database_url()) as owner:
        owner.execute("DELETE FROM digests; UPDATE runs SET digest_version = 0")
    eventually(lambda: grafana.sql(query), lambda now: now == before)


def test_alert_rules_pass_promtool_and_fire_in_the_lab(watched):
    subprocess.run(["promtool", "test", "rules", FOLDER / "alerts.test.yml"], check=True)

    def raised():
        rows = watched.lab.query("max_over_time(ALERTS[1h])")
        return {(row["metric"]["alertname"], row["metric"].get("node")) for row in rows}

    expected = {("ProofBroken", "v1"), ("ProofBroken", "v3"), ("BatteryLow", "Küche")}
    eventually(lambda: raised(), lambda now: now == expected)


def test_the_lab_starts_grafana_on_loopback_with_the_dashboards(watched):
    arguments, env = watched.grafana_start()
    assert arguments == ["server", f"--homepath={watched.hoplab.folder / 'usr/share/grafana'}"]
    assert f"Grafana     http://127.0.0.1:{env['GF_SERVER_HTTP_PORT']}\n" in watched.lab.printed
    assert env["GF_SECURITY_ADMIN_PASSWORD"] not in watched.lab.printed
    assert Path(env["GF_PATHS_BUNDLED_PLUGINS"], "prometheus/plugin.json").exists()
    provider = Path(env["GF_PATHS_PROVISIONING"], "dashboards/hoplab.yml").read_text()
    [found] = yaml.safe_load(Template(provider).substitute(env))["providers"]
    assert Path(found["options"]["path"]) == FOLDER.resolve()
