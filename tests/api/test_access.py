"""Who may do what: users, tokens, nodes, the audit log, and the limits on requests."""

import contextlib
import json
import re
import subprocess
import time
from types import SimpleNamespace

import psycopg
import pytest
from fastapi.routing import iter_route_contexts
from starlette.responses import Response
from starlette.routing import Mount, WebSocketRoute
from starlette.testclient import TestClient

from hoplab.server import middleware
from hoplab.server.app import create_app
from hoplab.server.store.database import Database
from tests.support.harness import BIN, CHAIN, eventually, rtt
from tests.support.serving import Corner, Puppet

ROLES = ["anyone", "viewer", "experimenter", "admin"]
OPEN = {
    "GET /healthz",
    "GET /join",
    "GET /docs",
    "GET /redoc",
    "GET /openapi.json",
    "GET /sign-in",
    "POST /sign-in",
    "POST /sign-out",
    "GET /static/base.css",
}
OPEN_OTHERWISE = {"/static", "/static-offline-docs", "/api/v1/agent"}
FOR_OTHER_TOKENS = {("metrics", "/metrics"): 200, ("enrol", "/api/v1/agents/{architecture}"): 404}
# Any other GET is for viewers. Any other method must be listed here.
LEAST_ROLE = {
    "viewer": """POST /api/v1/validate, POST /api/v1/tokens, DELETE /api/v1/tokens/{name},
        POST /new/check, POST /new/read""",
    "experimenter": """POST /api/v1/runs, POST /api/v1/runs/{run}/cancel, GET /api/v1/runs/old,
        POST /api/v1/runs/{run}/replay, DELETE /api/v1/runs/{run}, POST /api/v1/bundles,
        POST /api/v1/reservations, DELETE /api/v1/reservations/{reservation}, POST /new,
        POST /runs/{run}/cancel, POST /runs/{run}/replay, POST /api/v1/plan,
        POST /runs/{run}/resume, POST /api/v1/runs/{run}/resume,
        PATCH /api/v1/runs/{run}, POST /runs/{run}/annotate, GET /api/v1/runs/held,
        POST /api/v1/runs/{run}/sessions, GET /api/v1/runs/{run}/sessions/{session},
        POST /api/v1/runs/{run}/sessions/{session}/input, POST /api/v1/runs/{run}/continue,
        DELETE /api/v1/runs/{run}/sessions/{session}, POST /api/v1/runs/{run}/link-changes,
        GET /api/v1/nodes/{name}/inspection""",
    "admin": """POST /api/v1/users, PATCH /api/v1/users/{name}, DELETE /api/v1/users/{name},
        POST /api/v1/nodes/{name}/{action}, GET /api/v1/audit""",
}


def signed_in(server, client):
    client.headers["Origin"] = server.url
    token = client.headers["Authorization"].split()[1]
    assert client.post("/sign-in", data={"token": token}).status_code == 303
    return client


def every_route():
    app = create_app(SimpleNamespace(database=None))
    others = {route.path for route in app.routes if isinstance(route, Mount | WebSocketRoute)}
    assert others == OPEN_OTHERWISE
    routes = (route for route in iter_route_contexts(app.routes) if route.path not in others)
    return [f"{method} {route.path}" for route in routes for method in route.methods - {"HEAD"}]


def test_every_route_is_closed_unless_listed_and_needs_exactly_its_role(server):
    least = {r.strip(): role for role, listed in LEAST_ROLE.items() for r in listed.split(",")}
    callers = {role: signed_in(server, server.user(role)[1]) for role in ROLES[1:]}
    callers["anyone"] = server.client()
    routes = every_route()
    assert set(routes) >= OPEN | set(least) and len(routes) > 45
    for route in set(routes) - OPEN:
        method, path = route.split()
        assert method == "GET" or route in least, f"{route} needs a decision"
        url = re.sub(r"{\w+}", "nothing", path)
        for role, client in callers.items():
            answer = client.request(method, url)
            to_sign_in = answer.headers.get("location", "").startswith("/sign-in")
            refused = answer.status_code in (401, 403) or to_sign_in
            assert refused == (ROLES.index(role) < ROLES.index(least.get(route, "viewer"))), route
        if path.startswith(("/api", "/metrics")):
            for kind in ("enrol", "metrics"):
                status = server.client(server.token(kind)).request(method, url).status_code
                assert status == FOR_OTHER_TOKENS.get((kind, path), 403), route
    for route in OPEN - {"POST /sign-in", "POST /sign-out"}:
        assert callers["anyone"].request(*route.split()).status_code == 200


def test_a_token_is_stored_hashed_and_revoking_it_ends_its_sessions(server, remote):
    token = remote("user", "add", "Tester", "--role=VIEWER").stdout.strip()
    assert token.split(".")[1] not in str(server.sql("SELECT * FROM tokens, audit"))
    client = signed_in(server, server.client(token))
    assert client.get("/api/v1/me").json()["role"] == "viewer"
    assert "tester, viewer" in client.get("/queue").text
    [own] = client.get("/api/v1/tokens").json()
    for selector in ({"kind": "enrol"}, {"owner": "admin"}):
        assert client.post("/api/v1/tokens", json=selector).status_code == 403
    assert client.delete("/api/v1/tokens/user").status_code == 403

    remote("token", "revoke", own["name"])
    assert [client.get(path).status_code for path in ("/api/v1/me", "/queue")] == [401, 303]
    done = [(entry["actor"], entry["action"]) for entry in remote.json("audit", "--limit=4")]
    assert done == [
        ("admin", "token.revoke"),
        ("tester", "console.sign-in"),
        ("admin", "token.create"),
        ("admin", "user.add"),
    ]
    with pytest.raises(psycopg.Error, match="only grows"):
        server.sql("DELETE FROM audit")


def test_a_token_that_expires_cannot_outlive_itself(server):
    brief = server.client(server.post("tokens", seconds=2)["token"])
    heir = server.client(brief.post("/api/v1/tokens", json={}).json()["token"])
    assert heir.get("/api/v1/me").status_code == 200
    eventually(lambda: brief.get("/api/v1/me").status_code, lambda now: now == 401)
    assert heir.get("/api/v1/me").status_code == 401


def test_an_enrolment_token_expires_and_is_used_up(server, remote):
    def enrols(name, token):
        answer = (node := Puppet(name, token)).dial(server)
        node.hang_up()
        return answer["type"] == "welcome"

    made = remote.json("token", "create", "--kind=enrol", "--uses=1")
    assert made["expires_at"]
    assert [enrols(name, made["token"]) for name in ("once-1", "once-2")] == [True, False]
    brief = server.post("tokens", kind="enrol", seconds=1)["token"]
    time.sleep(1.1)
    assert not enrols("late", brief) and not enrols("user", server.token("user"))


def test_a_revoked_node_is_cut_off_for_good_and_its_name_is_free(server, corner, remote):
    run, waiting, node = corner.submit(0, 1), corner.submit(0, 2), corner.nodes[0]
    node.expect("lease")
    remote("node", "revoke", node.name.upper(), "--reason=stolen")
    assert "revoked" in node.expect("refused")["reason"]
    corner.nodes[1].hang_up()
    assert "has been revoked" in eventually(lambda: corner.run(run)["error"])
    assert "can never start" in eventually(lambda: corner.run(waiting)["error"])
    node.hang_up()
    assert "revoked" in node.dial(server)["reason"]
    assert node.name not in server.admin.get("/metrics").text
    corner.nodes.append(Puppet(node.name, server.token("enrol")))
    assert corner.nodes[-1].dial(server)["type"] == "welcome"


def test_a_node_reports_only_for_itself_and_only_under_its_lease(server, corner):
    run, (one, other, outsider, _) = corner.submit(0, 1), corner.nodes
    for node in (one, other):
        node.get_ready()
    plan = one.expect("execute")["plan"]
    assert [one.upload(plan) for _ in range(2)] == [None, None]
    assert "another batch" in one.upload(plan, value=2.0)
    assert "did not play" in other.upload(plan, 1)
    assert "did not play" in outsider.upload(plan, 1)
    assert "signature" in other.upload(plan, 1, key=one.key)
    assert "no such trial" in one.upload(plan, trial=1)
    assert "did not play" in one.upload(plan, run=f"{run}.1")
    outsider.say(type="released", run=run, reason="forged")
    outsider.say(type="reached", run=run, trial=0, barrier=0, failed_step=None)
    assert outsider.expect("release")["run"] == run
    assert corner.run(run)["status"] == "running"

    for node in (one, other):
        node.say(type="released", run=run, reason="its lease lapsed")
    eventually(lambda: corner.run(run)["status"], lambda now: now == "failed")
    assert [one.upload(plan, number) for number in (0, 1, 1)] == [None] * 3
    assert len(server.get(f"runs/{run}/samples")) == 1
    assert [batch["number"] for batch in server.get(f"runs/{run}/batches", set_aside=True)] == [1]


def test_only_its_owner_or_an_admin_changes_a_run(server, corner):
    (_, owner), (name, other) = server.user("experimenter"), server.user("experimenter")
    corner.nodes[0].hang_up()
    run = corner.submit(0, 1, by=owner)
    assert other.post(f"/api/v1/runs/{run}/cancel").status_code == 403
    urgent = {"source": corner.source(0, 1), "priority": "high"}
    assert other.post("/api/v1/runs", json=urgent).status_code == 403
    server.post(f"runs/{run}/cancel")
    assert eventually(lambda: corner.run(run)["error"]) == "admin cancelled it"
    assert [c.delete(f"/api/v1/runs/{run}").status_code for c in (other, owner)] == [403, 204]
    assert other.get("/api/v1/audit").status_code == 403
    assert server.get("audit", actor=name)[0]["action"] == "refused"
    assert server.admin.delete("/api/v1/users/admin").status_code == 409


def test_guessing_tokens_is_cut_short_and_holds_up_no_user(own_server):
    stranger = own_server.client("hoplab.0.0")
    answers = [stranger.get("/api/v1/me") for _ in range(500)]
    assert (answers[0].status_code, {a.status_code for a in answers}) == (401, {401, 429})
    assert all(int(a.headers["Retry-After"]) > 0 for a in answers if a.status_code == 429)
    assert own_server.get("me")["name"] == "admin"


def test_each_user_has_a_rate_of_their_own(server, monkeypatch):
    # The real rate is more than a busy machine can ask.
    monkeypatch.setattr(middleware, "_PER_SECOND", 0.01)
    monkeypatch.setattr(middleware, "_BURST", 3)
    with contextlib.closing(Database(server.database)) as database:
        client = TestClient(middleware.RequestGuard(Response(), database))
        for _, user in (server.user("viewer"), server.user("viewer")):
            answers = [client.get("/api/v1/me", headers=user.headers) for _ in range(4)]
            assert [answer.status_code for answer in answers] == [200, 200, 200, 429]


@pytest.mark.slow
def test_schemathesis_finds_no_server_error(own_server, tmp_path):
    corner = Corner(own_server, 2)
    corner.nodes[0].hang_up()
    own_server.post(f"runs/{corner.submit(0, 1)}/cancel")
    source = json.dumps(CHAIN | {"measure": [rtt()]})
    # With names that exist, half of the requests get past the look-up.
    known = {"run": ["latest"], "name": corner.names[:1], "source": [corner.source(0, 1), source]}
    settings = [f"[dictionaries.{key}]\nvalues = {json.dumps(v)}" for key, v in known.items()]
    places = {"run": "path.run", "name": "path.name", "source": "body.source"}
    settings += ["[parameters]"] + [
        f'"{place}" = {{ dictionary = "{key}", probability = 0.5 }}'
        for key, place in places.items()
    ]
    (tmp_path / "schemathesis.toml").write_text("\n".join(settings))
    # A token of its own, which it cannot guess the name of and revoke.
    token = own_server.post("tokens")["token"]
    command = [BIN / "schemathesis", "run", f"{own_server.url}/openapi.json", "--seed=1"]
    command += [f"--header=Authorization: Bearer {token}", "--checks=not_a_server_error"]
    command += ["--phases=examples,coverage,fuzzing", "--max-examples=25", "--no-color"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, env={})
    assert done.returncode == 0, done.stdout + done.stderr
    assert int(re.search(r"(\d+) generated", done.stdout)[1]) > 1000
    assert own_server.client(token).get("/api/v1/me").status_code == 200
    assert "Traceback" not in (own_server.hoplab.folder / "serve.log").read_text()
    corner.nodes[1].hang_up()
