"""The queue of a shared lab, with agents that only hold their leases."""

import contextlib
import uuid

import psycopg
import pytest

from hoplab.model.wire.messages import Check
from tests.support.harness import eventually
from tests.support.serving import Corner, Server, later, starts, why

WIFI = [Check(ability=name, found=True, detail="") for name in ("filter", "wifi")]


def leave(corner, run, *numbers, reason="its lease lapsed"):
    """The first of these nodes ends the run."""
    for number in numbers:
        assert corner.nodes[number].expect("lease")["run"] == run
    first, *others = (corner.nodes[number] for number in numbers)
    first.say(type="released", run=run, reason=reason)
    for node in others:
        node.expect("release")
        node.say(type="released", run=run, reason="it was released")
    eventually(lambda: corner.run(run)["finished_at"])


def test_runs_go_side_by_side_unless_their_channels_overlap(server):
    corner = Corner(server, 6, WIFI)
    first = corner.submit(0, 1, radio={"channel": 1})
    beside = corner.submit(2, 3, radio={"channel": 11})
    overlapping = corner.submit(4, 5, radio={"channel": 3})
    starts(corner, beside)
    expected = f"the air in room {corner.room} to be free (run {first[:8]} takes 2401 to 2423 MHz)"
    assert why(corner, overlapping) == expected
    with pytest.raises(psycopg.errors.ExclusionViolation):
        server.sql(
            "INSERT INTO air_claims VALUES (%s, %s, '[2411,2433)')", overlapping, corner.room
        )
    leave(corner, first, 0, 1)
    starts(corner, overlapping)
    corner.close()


def test_priority_and_then_the_lighter_user_go_first(server, corner):
    (_, heavy), (_, light) = server.user("experimenter"), server.user("experimenter")
    starts(corner, first := corner.submit(0, 1, by=heavy))
    low = corner.submit(0, 1, by=light, priority="low")
    second, fair = corner.submit(0, 1, by=heavy), corner.submit(0, 1, by=light)
    urgent = corner.submit(0, 1, priority="high")
    assert f"(after run {first[:8]})" in why(corner, urgent)
    for run in (first, urgent, fair, second, low):
        leave(corner, run, 0, 1)
    assert heavy.get("/api/v1/me").json()["recent_node_hours"] > 0


def test_a_run_that_can_never_start_is_refused(corner, remote):
    path = remote.folder / "nowhere.yaml"
    path.write_text(corner.source(0, 1).replace(corner.names[1], "attic-pi"))
    assert (
        "no enrolled node is left for role n1 (name attic-pi)"
        in remote("run", path, status=2).stderr
    )


def test_a_drained_node_finishes_its_run_and_gets_no_other(corner, remote):
    starts(corner, first := corner.submit(0, 1))
    remote("node", "drain", corner.names[0], "--reason=new SD card")
    second = corner.submit(0, 1)
    assert why(corner, second) == f"{corner.names[0]} to be resumed (it is drained)"
    assert "is drained: new SD card" in remote("nodes").stdout
    leave(corner, first, 0, 1)
    assert corner.run(second)["status"] == "queued"
    remote("node", "resume", corner.names[0])
    starts(corner, second)


def test_a_node_that_spoils_three_runs_in_a_row_is_quarantined(server, corner):
    for reason in ("disk full", "this agent cannot read its plan", "disk full", "disk full"):
        assert not corner.listed()[1]["condition"]
        leave(corner, corner.submit(0, 1), 1, 0, reason=reason)
    assert [node["condition"] for node in corner.listed()] == [None, "quarantined", None, None]
    assert "spoiled 3 runs in a row" in corner.listed()[1]["reason"]
    run = corner.submit(0, 1)
    assert "quarantined" in why(corner, run)
    server.post(f"nodes/{corner.names[1]}/resume")
    starts(corner, run)


def test_a_reservation_is_all_or_nothing_and_keeps_others_out(server, corner, remote):
    _, other = server.user("experimenter")
    made = remote.json("reservation", "add", *corner.names[:2], "--for", "2 h", "--note=<b>demo")
    clash = {"nodes": corner.names[1:], "start": later(hours=1), "end": later(hours=3)}
    assert "admin has reserved" in other.post("/api/v1/reservations", json=clash).json()["detail"]
    assert [r for r in server.get("reservations") if set(r["nodes"]) & set(corner.names)] == [made]
    with pytest.raises(psycopg.errors.ExclusionViolation):
        again = "SELECT %s, node_id, owner, during, note FROM bookings WHERE reservation = %s"
        server.sql(f"INSERT INTO bookings {again}", uuid.uuid4(), made["id"])

    theirs = corner.submit(0, 1, by=other)
    assert f"admin's reservation of {corner.names[0]}" in why(corner, theirs)
    leave(corner, corner.submit(0, 1), 0, 1)
    assert other.delete(f"/api/v1/reservations/{made['id']}").status_code == 403
    remote("reservation", "remove", made["id"][:8])
    starts(corner, theirs)
    assert (
        "is expected to hold"
        in remote("reservation", "add", corner.names[0], "--for=1h", status=1).stderr
    )


def test_a_run_that_overruns_into_a_reservation_is_ended(server, corner):
    name, other = server.user("experimenter")
    starts(corner, run := corner.submit(0, 1))
    asked = {"nodes": corner.names[:1], "start": later(hours=1), "end": later(hours=2)}
    made = other.post("/api/v1/reservations", json=asked).json()
    sooner = "UPDATE bookings SET during = tstzrange(now(), upper(during)) WHERE reservation = %s"
    server.sql(sooner, made["id"])
    for node in corner.nodes[:2]:
        node.expect("release")
        node.say(type="released", run=run, reason="it was released")
    eventually(lambda: corner.run(run)["status"], lambda now: now == "cancelled")
    assert corner.run(run)["error"] == f"it ran on into {name}'s reservation of {corner.names[0]}"


def test_a_restart_loses_no_reservation_and_no_place_in_the_queue(own_server):
    corner, (_, other) = Corner(own_server, 2), own_server.user("experimenter")
    made = own_server.post("reservations", nodes=corner.names, end=later(hours=1))
    before = why(corner, run := corner.submit(0, 1, by=other))
    own_server.process.kill()
    corner.server = again = Server(own_server.hoplab, own_server.database)
    for node in corner.nodes:
        node.hang_up()
        node.dial(again)
    assert again.get("reservations") == [made]
    eventually(lambda: corner.run(run)["waiting_for"], lambda now: now == before)
    corner.close()


def test_an_offline_device_is_not_allocated(corner):
    corner.nodes[0].hang_up()
    eventually(lambda: corner.listed()[0]["state"], lambda now: now == "offline")
    assert why(corner, corner.submit(0, 1)) == f"{corner.names[0]} to come online"
    any_two = {role: {"labels": {"room": corner.room}} for role in ("n0", "n1")}
    starts(corner, corner.submit(0, 1, nodes=any_two))
    assert [node["state"] for node in corner.listed()] == ["offline", "busy", "busy", "idle"]


def test_taking_several_devices_is_atomic(corner):
    starts(corner, first := corner.submit(0, 1))
    why(corner, corner.submit(2, 3, 1))
    assert [node["run"] for node in corner.listed()] == [first, first, None, None]


def test_an_evicted_user_keeps_no_access(server, corner, remote):
    name, client = server.user("experimenter")
    client.post("/api/v1/reservations", json={"nodes": corner.names, "end": later(hours=1)})
    running, waiting = (corner.submit(0, 1, by=client) for _ in range(2))
    starts(corner, running)
    remote("user", "remove", name)
    assert client.get("/api/v1/runs").status_code == 401
    for node in corner.nodes[:2]:
        node.expect("release")
        node.say(type="released", run=running, reason="it was released")
    eventually(
        lambda: {corner.run(run)["status"] for run in (running, waiting)},
        lambda now: now == {"cancelled"},
    )
    assert corner.run(running)["error"] == f"{name} was removed from the lab"
    assert name not in [each["owner"] for each in server.get("reservations")]
    server.post("users", name=name)
    assert client.get("/api/v1/runs").status_code == 401


def test_a_long_list_of_nodes_is_whole_in_order_and_follows_each_change(server):
    with contextlib.closing(Corner(server, 230)) as many:
        assert [node["name"] for node in many.listed()] == many.names
        answer = server.admin.get("/api/v1/nodes")
        assert answer.headers["Content-Length"] == str(len(answer.content))
        metrics = server.admin.get("/metrics").text
        assert all(f'hoplab_node_up{{node="{name}"}} 1.0\n' in metrics for name in many.names)
        server.post(f"nodes/{many.names[1]}/drain")
        server.post(f"nodes/{many.names[2]}/revoke")
        many.nodes[0].hang_up()
        eventually(lambda: many.listed()[0]["state"] == "offline")
        found = [(node["name"], node["state"], node["condition"]) for node in many.listed()]
        drained, rest = (many.names[1], "idle", "drained"), many.names[3:]
        assert found[1:] == [drained, *((name, "idle", None) for name in rest)]
