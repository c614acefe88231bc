"""The controller's routes, over HTTP."""

import json
import re
import uuid

import httpx
import pytest

from tests.harness import CHAIN, eventually, rtt

OPEN = {"/healthz"}


def source(**experiment):
    return json.dumps(CHAIN | {"measure": [rtt(5)]} | experiment)


def submit(lab, **body):
    return lab.api.post("/api/v1/runs", json=body)


def test_every_route_but_health_needs_the_right_token(lab):
    anonymous = httpx.Client(base_url=lab.url, trust_env=False)
    paths = anonymous.get("/openapi.json").json()["paths"]
    assert len(paths) > 10
    for path, methods in paths.items():
        for method in methods:
            url = path.replace("{run}", "latest")
            expected = (200, 200) if path in OPEN else (401, 403)
            callers = (anonymous, lab.client("enrol"))
            assert tuple(c.request(method, url).status_code for c in callers) == expected, path
    assert lab.client("metrics").get("/metrics").status_code == 200
    assert lab.client("metrics").get("/api/v1/runs").status_code == 403


def test_the_docs_page_loads_nothing_from_elsewhere(lab):
    addresses = re.findall(r'(?:src|href)="([^"]+)"', lab.api.get("/docs").text)
    assert addresses
    assert all(a.startswith("/") and lab.api.get(a).is_success for a in addresses)


def test_a_bad_experiment_is_refused_with_its_places(lab):
    answer = submit(lab, source="name: x\nnodes: [a, b]\ntopolgy: {}\n", filename="x.yaml")
    assert answer.status_code == 422
    assert 'x.yaml:3:1: topolgy: unknown key "topolgy". Did you mean' in answer.json()["detail"]
    assert {problem["line"] for problem in answer.json()["problems"]} == {1, 3}


@pytest.mark.parametrize(
    ("content", "status"),
    [
        (b"{", 422),
        (b'{"source": 1}', 422),
        (b'{"source": "\\ud800\\u0000"}', 422),
        (b" " * 2**22, 413),
    ],
    ids=["cut", "number", "surrogate", "large"],
)
def test_a_bad_request_gets_a_reason(lab, content, status):
    headers = {"Content-Type": "application/json"}
    answer = lab.api.post("/api/v1/runs", content=content, headers=headers)
    assert answer.status_code == status
    assert isinstance(answer.json()["detail"], str)


def test_a_run_waits_for_all_its_nodes_and_holds_up_nobody(hoplab, lab):
    body = {
        "id": str(uuid.uuid4()),
        "source": source(nodes={**{r: {} for r in "abc"}, "d": {"name": "pi"}}),
    }
    assert [submit(lab, **body).status_code for _ in range(2)] == [201, 201]
    assert submit(lab, id=body["id"], source=source()).status_code == 409
    reason = eventually(lambda: lab.get(f"runs/{body['id']}")["waiting_for"])
    assert "role d (name pi)" in reason
    assert {node["state"] for node in hoplab.json("nodes")[:4]} == {"idle"}

    assert hoplab.run(measure=[rtt(5)])["status"] == "succeeded"
    assert hoplab.json("cancel", body["id"][:8])["status"] == "cancelled"
    assert [run["id"] for run in hoplab.json("runs")].count(body["id"]) == 1


def test_runs_that_want_the_same_nodes_take_turns(lab):
    ids = [submit(lab, source=source()).json()["id"] for _ in range(3)]
    eventually(lambda: lab.get(f"runs/{ids[-1]}")["finished_at"])
    runs = [lab.get(f"runs/{run}") for run in ids]
    assert [run["status"] for run in runs] == ["succeeded"] * 3
    moments = [run[moment] for run in runs for moment in ("started_at", "finished_at")]
    assert moments == sorted(moments)
    assert lab.api.post(f"/api/v1/runs/{ids[0]}/cancel").status_code == 409
