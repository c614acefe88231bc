"""Waiting, retries, spares and resuming, with agents that do only what a test tells them."""

import contextlib
import io
import uuid

import pytest

from hoplab.output.bundle.verify import verify
from tests.support.harness import eventually
from tests.support.serving import Corner, Server, new_database, starts


def begin(*nodes):
    """Takes them to the start of a trial, and gives their plans."""
    for node in nodes:
        node.get_ready()
    return [node.expect("execute")["plan"] for node in nodes]


def leave(plans, first, *others, reason="its agent was stopped"):
    first.say(type="released", run=plans[0]["run"], reason=reason)
    for node in others:
        node.say(type="released", run=node.expect("release")["run"], reason="it was released")


def be_heard_until(nodes, happened):
    def speak():
        for node in nodes:
            node.say(type="time", run="", number=0, seconds=0)
        return happened()

    return eventually(speak)


def come_back(corner, run, *nodes):
    eventually(lambda: corner.run(run)["waiting_for"])
    be_heard_until(nodes, lambda: not corner.run(run)["waiting_for"])


def ended(corner, run, *nodes):
    be_heard_until(nodes, lambda: corner.run(run)["finished_at"])
    return corner.server.get(f"runs/{run}")


def resume(corner, run, by=None, **body):
    return (by or corner.server.admin).post(f"/api/v1/runs/{run}/resume", json=body)


def test_a_trial_that_runs_out_of_retries_fails_and_the_run_goes_on(server, corner):
    a, b = corner.nodes[:2]
    run, order = corner.submit(0, 1, repeat=2, recovery={"retries": 1}), []
    for attempt in range(4):
        plans = begin(a, b)
        order.append((plans[0]["run"], plans[0]["trial"]))
        assert a.upload(plans[0]) is None
        leave(plans, b, a)
        if attempt < 3:
            come_back(corner, run, a, b)
    assert order == [(run, 0), (f"{run}.1", 0), (f"{run}.2", 1), (f"{run}.3", 1)]

    result = ended(corner, run)
    cause = f"node {b.name} (role n1) left the run: its agent was stopped"
    assert (
        result["error"] == f"2 of 2 trials failed. Trial 0: {cause} (the trial was begun 2 times)"
    )
    retries = [(r["trial"], r["attempt"], r["cause"], r["role"]) for r in result["retries"]]
    assert retries == [(0, 0, "node", "n1"), (1, 2, "node", "n1")]
    aside = server.get(f"runs/{run}/batches", set_aside=True)
    assert [(batch["trial"], batch["sitting"]) for batch in aside] == [(0, 0), (1, 2)]
    assert server.sql("SELECT failures FROM nodes WHERE name = %s", b.name) == [(1,)]

    bundle = server.admin.get(f"/api/v1/runs/{run}/bundle").content
    assert verify(io.BytesIO(bundle), "the bundle").problems == []


def test_a_run_fails_when_its_node_stays_away_and_can_be_resumed(server, corner):
    a, b = corner.nodes[:2]
    owner, other = (server.user("experimenter")[1] for _ in range(2))
    run = corner.submit(0, 1, by=owner, recovery={"wait": "3s"})
    leave(begin(a, b), b, a)
    b.hang_up()
    awaited = f"{b.name} (role n1)"
    be_heard_until([a], lambda: corner.run(run)["waiting_for"] == f"{awaited} to come back")
    assert [node["run"] for node in corner.listed()] == [run, run, None, None]
    assert ended(corner, run, a)["error"].endswith(f"{awaited} did not come back within 3s")

    assert resume(corner, run, by=other).status_code == 403
    assert resume(corner, run, by=owner, repeat=3).json()["trials_planned"] == 3
    eventually(lambda: corner.run(run)["waiting_for"] == f"{b.name} to come online")
    assert resume(corner, run, by=owner, repeat=3).status_code == 200
    assert "has not ended" in resume(corner, run, by=owner, repeat=4).json()["detail"]
    assert "can only get more" in resume(corner, run, by=owner, repeat=2).json()["detail"]
    b.dial(server)
    assert begin(a, b)[0]["run"] == f"{run}.2"
    [noted] = server.get(f"runs/{run}")["resumptions"]
    assert (noted["status"], noted["repeat"], noted["attempt"]) == ("failed", 1, 2)


def test_a_waiting_run_can_be_cancelled_and_ends_with_a_revoked_node(server, corner):
    a, b = corner.nodes[:2]
    run = corner.submit(0, 1, recovery={})
    leave(begin(a, b), b, a)
    eventually(lambda: corner.run(run)["waiting_for"])
    assert server.post(f"runs/{run}/cancel")["status"] == "cancelled"

    run = corner.submit(0, 1, recovery={})
    leave(begin(a, b), b, a)
    eventually(lambda: corner.run(run)["waiting_for"])
    server.post(f"nodes/{b.name}/revoke")
    assert ended(corner, run, a)["error"].endswith("its key has been revoked")


@pytest.mark.slow
def test_nodes_that_go_quiet_together_are_not_blamed(lab, fresh):
    server = Server(fresh, new_database(lab.database_url()), "--lease=3s")
    with contextlib.closing(Corner(server, 3)) as corner:
        run = corner.submit(0, 1, 2, recovery={"wait": "3s"})
        begin(*corner.nodes)
        result = ended(corner, run, corner.nodes[0])
        [retry] = result["retries"]
        assert retry["role"] is None and retry["reason"].endswith("n2) were silent for 3 s")
        assert server.sql("SELECT sum(failures) FROM nodes") == [(0,)]


def test_a_spare_takes_the_role_and_the_first_nodes_late_batch_is_set_aside(server, corner):
    a, b, spare, _ = corner.nodes
    run = corner.submit(0, 1, recovery={"wait": "3s", "spare": True})
    first = begin(a, b)
    leave(first, b, a)
    b.hang_up()
    come_back(corner, run, a)
    second = begin(a, spare)
    [swap] = server.get(f"runs/{run}")["swaps"]
    assert (swap["role"], swap["before"]["name"], swap["after"]["name"]) == (
        "n1",
        b.name,
        spare.name,
    )

    b.dial(server)
    assert [node["run"] for node in corner.listed()] == [run, None, run, None]
    assert b.upload(first[1]) is None
    assert "did not play that role" in b.upload(second[1])
    assert "did not play that role" in spare.upload(first[1], number=1)
    assert len(server.get(f"runs/{run}/batches", set_aside=True)) == 1
    assert server.get(f"runs/{run}/batches") == []


def test_the_id_of_a_deleted_run_is_not_given_to_another(server, corner):
    asked = {"id": str(uuid.uuid4()), "source": corner.source(0, 1)}
    starts(corner, run := server.post("runs", **asked)["id"])
    for node in corner.nodes[:2]:
        node.hang_up()
    server.post(f"runs/{run}/cancel")
    server.admin.delete(f"/api/v1/runs/{run}").raise_for_status()
    answer = server.admin.post("/api/v1/runs", json=asked)
    assert answer.status_code == 409 and "a run that was deleted" in answer.json()["detail"]
