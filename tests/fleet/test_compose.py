"""docker-compose.yml, with all but Grafana running."""

import json
import os
import secrets

import httpx
import pytest
import yaml

from tests.fleet.docker import CURRENT_COMPOSE, Stack, docker, stack_settings
from tests.support.harness import eventually, flow, rtt

pytestmark = pytest.mark.timeout(900)
AGENTS = [f"agent{number}" for number in range(1, 5)]


@pytest.fixture
def stack():
    compose = CURRENT_COMPOSE if os.environ.get("HOPLAB_SWAP_COMPOSE") else {}
    made = Stack(f"hoplab-test-{secrets.token_hex(3)}", os.environ | stack_settings() | compose)
    yield made
    made("down", "--volumes", "--timeout=5", "--rmi=local")


def test_the_file_works_as_it_is_and_pins_its_images():
    services = yaml.safe_load(Stack("hoplab-test", os.environ)("config"))["services"]
    assert {"controller", "postgres", "prometheus", "grafana", *AGENTS} < set(services)
    tags = [service["image"] for service in services.values() if "image" in service]
    assert len(tags) == len(set(tags)) == 5, "services that build one tag race with each other"
    assert all(tag.partition(":")[2].lstrip("v")[0].isdigit() for tag in tags)
    for name, service in services.items():
        assert "healthcheck" in service or name in (*AGENTS, "secrets")


def test_a_run_in_the_stack_outlasts_down_and_up(stack, fresh):
    def up():
        stack("up", "--detach", "prometheus", *AGENTS)
        fresh.env["HOPLAB_CONTROLLER"] = f"https://{stack('port', 'controller', '8470')}"
        fresh.env["HOPLAB_TOKEN"] = stack.secret("user.token")
        eventually(
            lambda: [node["state"] for node in fresh.json("nodes")], lambda now: now == ["idle"] * 4
        )
        return [node["public_key"] for node in fresh.json("nodes")]

    def query(expression):
        url = f"http://{stack('port', 'prometheus', '9090')}/api/v1/query"
        answer = httpx.get(url, params={"query": expression}, trust_env=False)
        return answer.json()["data"]["result"]

    stack("build")
    keys, token = up(), fresh.env["HOPLAB_TOKEN"]
    eventually(lambda: len(query("hoplab_node_up == 1")), lambda now: now == 4)
    measure = [rtt(20, "50ms"), flow("tcp", duration="1s")]
    run = fresh.run(protocol="$p", sweep={"p": ["plain", "scp"]}, measure=measure)
    assert [trial["measurements"][0]["hops"] for trial in run["trials"]] == [3, 3]
    assert run["trials"][1]["nodes"]["b"]["packets"]["verified"] > 40
    assert run["trials"][0]["topology"]["enforcement"] == "mac-filter"

    described = docker("inspect", *stack("ps", "--quiet").split())
    health = [each["State"].get("Health", {}).get("Status") for each in json.loads(described)]
    assert health.count("healthy") == 3
    for secret in (stack.secret("database.password"), token):
        assert secret not in described + stack("logs")

    stack("down")
    assert (up(), fresh.env["HOPLAB_TOKEN"]) == (keys, token)
    assert fresh.json("show", run["id"]) == run
    assert query(f'last_over_time(hoplab_run_info{{run="{run["id"]}"}}[1h])')
