"""Processes that are killed or stopped, and started again."""

import contextlib
import signal

import psutil

from tests.support.faults.case import FLOW_START
from tests.support.faults.stand import LEASE, NAMES
from tests.support.harness import alive, eventually


def _stop_controllers(case, how):
    """Mostly the leader, and sometimes the standby or both."""
    stand = case.stand
    leader, standby = stand.leader, stand.standby
    choices = {"the leader": [leader], "the standby": [standby], "both": [standby, leader]}
    [which] = case.dice.choices(list(choices), weights=[2, 1, 2])
    case.await_moment()
    relayed = stand.tap.nodes_at(standby.port) if which == "the standby" else []
    case.strike(f"{how.name} to {which}", relayed)
    for server in choices[which]:
        server.process.send_signal(how)
    statuses = {server.process.wait(60) for server in choices[which]}
    case.hold(case.dice.uniform(0, 1))
    stand.replace(choices[which])
    return statuses


def kill_controller(case):
    _stop_controllers(case, signal.SIGKILL)


def restart_controller(case):
    statuses = _stop_controllers(case, signal.SIGTERM)
    assert statuses == {0}, f"a controller ended with {statuses}"


def _stop_agent(case, how):
    stand, name = case.stand, case.dice.choice(NAMES)
    case.await_moment()
    case.strike(f"{how.name} to", [name])
    stand.agents[name].send_signal(how)
    stand.agents[name].wait(60)
    stand.await_restored(name)
    case.hold(case.dice.choice([0, LEASE + 1]))
    stand.start_agent(name)


def kill_agent(case):
    _stop_agent(case, signal.SIGKILL)


def signal_agent(case):
    _stop_agent(case, case.dice.choice([signal.SIGHUP, signal.SIGTERM]))


def await_iperf3(case):
    """One end of a flow under way, as its node's name and its process. None if it came too late."""
    case.await_moment(FLOW_START)
    case.hold(case.dice.uniform(0.05, 0.7))
    ends = []
    for name in NAMES:
        with contextlib.suppress(psutil.NoSuchProcess):
            ends += [(name, p) for p in alive(case.stand.processes(name)) if p.name() == "iperf3"]
    return case.dice.choice(ends) if ends else None


def kill_iperf3(case):
    if found := await_iperf3(case):
        name, process = found
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
            case.strike("SIGKILL to iperf3 on", [name])


def restart_postgres(case):
    """A fast or immediate shutdown, or a kill. Its keeper starts it again, once it may."""
    keeper = psutil.Process(case.stand.keeper.pid)
    [server] = keeper.children()
    how = case.dice.choice([signal.SIGINT, signal.SIGQUIT, signal.SIGKILL])
    case.await_moment()
    case.strike(f"{how.name} to PostgreSQL")
    keeper.suspend()
    try:
        server.send_signal(how)
        case.hold(case.dice.choice([0.2, LEASE + 1]))
    finally:
        keeper.resume()
    eventually(keeper.children, lambda now: now not in ([], [server]))
    case.stand.get("nodes")


def stop_prometheus(case):
    case.await_moment()
    case.strike("SIGKILL to Prometheus")
    case.stand.prometheus.kill()
    case.stand.prometheus.wait()
    case.await_end()
    case.stand.start_prometheus()
