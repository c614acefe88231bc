import asyncio
from datetime import UTC, datetime, timedelta
from uuid import UUID, uuid4

import pytest

from hoplab.model.wire.base import RunAttempt
from hoplab.model.wire.messages import Hello, Inventory, Live
from hoplab.server.agents.fleet import Assignment, Fleet
from hoplab.server.agents.metrics import FAMILIES, exposition

NODES = 450


def live(second, sent, **gauges):
    totals = {"seconds": second, "cpu_seconds": 3, "agent_cpu_seconds": 2, "kernel_forwarded": 0}
    return Live(totals=totals | {"tx_bytes": sent, "rx_bytes": 7}, gauges=gauges, meter="rapl")


def fleet_in_a_run():
    fleet, inventory = Fleet(lambda: None), Inventory(hardware={}, versions={})
    for n in range(NODES):
        hello = Hello.model_construct(name=f"n{n}", virtual=True, inventory=inventory, instance="")
        agent = fleet.connect(uuid4(), hello, asyncio.Queue())
        agent.hear(live(10, 0))
        agent.hear(live(12, n, rtt_seconds=n / 1000, power_watts=4, radios_on=1))
    agent.assignment = Assignment(RunAttempt(UUID(int=1), 0), 'a "b"', "d", print)
    fleet.missing[uuid4()] = "gone", datetime.now(UTC) - timedelta(hours=1)
    return fleet


@pytest.fixture(scope="module")
def lines():
    return asyncio.run(exposition(fleet_in_a_run())).splitlines()


def test_each_node_has_its_own_figures(lines):
    series = [line.rsplit(" ", 1) for line in lines if not line.startswith("#")]
    values = {name.removeprefix("hoplab_"): float(value) for name, value in series}
    assert len(values) == len(series) == 13 * NODES + 3
    for n in range(NODES):
        assert values[f'throughput_bits_per_second{{direction="sent",node="n{n}"}}'] == 4 * n
        assert values[f'radio_bytes_total{{direction="received",node="n{n}"}}'] == 7
        assert values[f'rtt_seconds{{node="n{n}"}}'] == n / 1000
        assert values[f'power_watts{{node="n{n}",source="rapl"}}'] == 4
        assert values[f'live_samples_total{{node="n{n}"}}'] == 2
    assert values[f'run_info{{name="a \\"b\\"",node="n449",role="d",run="{UUID(int=1)}"}}'] == 1
    assert (values['node_up{node="n0"}'], values['node_up{node="gone"}']) == (1, 0)
    assert values['node_silent_seconds{node="gone"}'] >= 3600


def test_each_family_stands_in_one_piece(lines):
    names = [line.split()[2] if line.startswith("#") else line.split("{")[0] for line in lines]
    order = [series for series, _, _ in FAMILIES.values()]
    assert names == sorted(names, key=order.index)
