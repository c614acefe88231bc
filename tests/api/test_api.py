"""The controller's routes, over HTTP."""

import json
import re
import uuid

import pytest

from tests.support.harness import CHAIN, eventually, rtt


def source(**experiment):
    return json.dumps(CHAIN | {"measure": [rtt(5)]} | experiment)


def submit(lab, **body):
    return lab.api.post("/api/v1/runs", json=body)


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
        (b" " * (2**25 + 1), 413),
    ],
    ids=["cut", "number", "surrogate", "large"],
)
def test_a_bad_request_gets_a_reason(lab, content, status):
    headers = {"Content-Type": "application/json"}
    answer = lab.api.post("/api/v1/runs", content=content, headers=headers)
    assert answer.status_code == status
    assert isinstance(answer.json()["detail"], str)


def test_a_submission_can_be_sent_again(lab):
    body = {"id": str(uuid.uuid4()), "source": source()}
    assert [submit(lab, **body).status_code for _ in range(2)] == [201, 201]
    assert submit(lab, id=body["id"], source=source(name="other")).status_code == 409
    eventually(lambda: lab.get(f"runs/{body['id']}")["finished_at"])
    assert [run["id"] for run in lab.get("runs")].count(body["id"]) == 1


def test_runs_that_want_the_same_nodes_take_turns(lab):
    ids = [submit(lab, source=source()).json()["id"] for _ in range(3)]
    eventually(lambda: lab.get(f"runs/{ids[-1]}")["finished_at"])
    runs = [lab.get(f"runs/{run}") for run in ids]
    assert [run["status"] for run in runs] == ["succeeded"] * 3
    moments = [run[moment] for run in runs for moment in ("started_at", "finished_at")]
    assert moments == sorted(moments)
    assert lab.api.post(f"/api/v1/runs/{ids[0]}/cancel").status_code == 409
