"""`hoplab serve` on loopback, its users, and agents that exist only as a WebSocket."""

import contextlib
import json
import re
import secrets
from datetime import UTC, datetime, timedelta

import httpx
import psycopg
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from psycopg import sql
from websockets.sync.client import connect

from hoplab.model.wire import messages
from hoplab.model.wire.base import BATCH_CONTEXT, HELLO_CONTEXT, Signed
from tests.support.harness import eventually, read_until


def new_database(url):
    """An empty one on the same server."""
    name = f"test_{secrets.token_hex(4)}"
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(sql.SQL("CREATE DATABASE {}").format(sql.Identifier(name)))
    return f"{url.rpartition('/')[0]}/{name}"


class Server:
    def __init__(self, hoplab, database=None, *options, port=0):
        self.hoplab, self.database, self.folder = hoplab, database, hoplab.home / "server"
        options += (f"--database-url={database}",) if database else ()
        with (log_file := hoplab.folder / "serve.log").open("a") as log:
            self.process = hoplab.start("serve", f"--listen=127.0.0.1:{port}", *options, stderr=log)
        try:
            self.url = re.search(r"http\S+", read_until(self.process, "HOPLAB_TOKEN"))[0]
        except AssertionError as error:
            error.add_note(log_file.read_text()[-2000:])
            raise
        self.port = int(self.url.rpartition(":")[2])
        self.admin = self.client(self.token("user"))
        hoplab.env |= {"HOPLAB_CONTROLLER": self.url, "HOPLAB_TOKEN": self.token("user")}

    def token(self, kind):
        return (self.folder / f"{kind}.token").read_text().strip()

    def client(self, token=None):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return httpx.Client(base_url=self.url, headers=headers, trust_env=False, timeout=60)

    def get(self, path, **params):
        return self.admin.get(f"/api/v1/{path}", params=params).raise_for_status().json()

    def post(self, path, **body):
        answer = self.admin.post(f"/api/v1/{path}", json=body).raise_for_status()
        return answer.content and answer.json()

    def user(self, role):
        """A new one's name and client."""
        made = self.post("users", name=f"{role}-{secrets.token_hex(3)}", role=role)
        return made["name"], self.client(made["token"])

    def sql(self, statement, *values):
        with psycopg.connect(self.database, autocommit=True) as connection:
            cursor = connection.execute(statement, values or None)
            return cursor.fetchall() if cursor.description else None


class Identity:
    """What a simulated agent says."""

    def __init__(self, name, token, checks=(), **labels):
        self.name, self.token, self.labels = name, token, labels
        self.key, self.instance = Ed25519PrivateKey.generate(), secrets.token_hex(8)
        self.inventory = messages.Inventory(hardware={}, versions={}, checks=list(checks))

    def hello(self, challenge):
        nonce = messages.Challenge.model_validate_json(challenge).nonce
        return messages.Hello(
            protocol=1,
            name=self.name,
            public_key=self.key.public_key().public_bytes_raw(),
            signature=self.key.sign(HELLO_CONTEXT + nonce),
            token=self.token,
            instance=self.instance,
            labels=self.labels,
            virtual=False,
            inventory=self.inventory,
        ).model_dump_json()


class Puppet(Identity):
    """An agent that does only what the test tells it, so a run holds it for as long as needed."""

    def dial(self, server):
        """The controller's answer."""
        self._open = contextlib.ExitStack()
        url = f"ws://127.0.0.1:{server.port}/api/v1/agent"
        self.socket = self._open.enter_context(connect(url, proxy=None, max_queue=None))
        self.socket.send(self.hello(self.socket.recv(10)))
        return json.loads(self.socket.recv(10))

    def hang_up(self):
        self._open.close()

    def say(self, **message):
        self.socket.send(json.dumps(message))

    def expect(self, kind):
        while (message := json.loads(self.socket.recv(20)))["type"] != kind:
            pass
        return message

    def get_ready(self):
        mac = (b"\x02" + secrets.token_bytes(5)).hex(":")
        link = {"interface": "wlan0", "mac": mac, "mtu": 1500}
        self.say(type="ready", run=self.expect("lease")["run"], link=link, keys=[])

    def upload(self, plan, number=0, value=1.0, key=None, **changes):
        """One sample. Gives the refusal, if any."""
        sample = {"step": 2, "metric": "rtt_ms", "sequence": number, "time_s": 0.0, "detail": {}}
        batch = {name: plan[name] for name in ("run", "trial", "role")}
        batch |= {"protocol": 1, "number": number, "steps": [], "claims": [], "end": None}
        payload = json.dumps(batch | {"samples": [sample | {"value": value}]} | changes)
        signature = (key or self.key).sign(BATCH_CONTEXT + payload.encode())
        signed = Signed(payload=payload, signature=signature)
        self.socket.send(messages.Upload(batch=signed).model_dump_json())
        return self.expect("stored")["refusal"]


class Corner:
    """Some puppets in a room of their own, so that tests can share a controller."""

    def __init__(self, server, count=4, checks=()):
        self.server, self.room = server, f"r{secrets.token_hex(3)}"
        self.names = [f"{self.room}-{number}" for number in range(count)]
        self.nodes = [Puppet(n, server.token("enrol"), checks, room=self.room) for n in self.names]
        self._runs = []
        for node in self.nodes:
            assert node.dial(server)["type"] == "welcome"

    def source(self, *numbers, **more):
        """An experiment on these nodes."""
        roles = {f"n{number}": {"name": self.names[number]} for number in numbers}
        measure = [{"type": "rtt", "from": f"n{numbers[0]}", "to": f"n{numbers[-1]}", "count": 10}]
        experiment = {"name": "x", "nodes": roles, "topology": {"chain": [*roles]}}
        # So a test can end a run by letting a node leave it.
        rest = {"measure": measure, "recovery": {"wait": "0s"}}
        return json.dumps(experiment | rest | more)

    def submit(self, *numbers, by=None, priority="normal", **more):
        body = {"source": self.source(*numbers, **more), "priority": priority}
        answer = (by or self.server.admin).post("/api/v1/runs", json=body)
        assert answer.status_code == 201, answer.text
        self._runs.append(answer.json()["id"])
        return self._runs[-1]

    def run(self, run):
        return self.server.get(f"runs/{run}/progress")

    def listed(self):
        return [node for node in self.server.get("nodes") if node["name"] in self.names]

    def close(self):
        for node in self.nodes:
            node.hang_up()
        for run in reversed(self._runs):
            self.server.admin.post(f"/api/v1/runs/{run}/cancel")


def later(**time):
    return (datetime.now(UTC) + timedelta(**time)).isoformat()


def why(corner, run):
    return eventually(lambda: corner.run(run)["waiting_for"])


def starts(corner, run):
    eventually(lambda: corner.run(run)["status"], lambda now: now == "running")
