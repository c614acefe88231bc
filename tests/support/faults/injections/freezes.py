"""Processes that stand still, for less than a lease or for more, and then go on."""

import contextlib

import psutil

from hoplab.server.store.leader import SILENCE_SECONDS
from tests.support.faults.injections.stops import await_iperf3
from tests.support.faults.stand import LEASE, NAMES
from tests.support.harness import eventually


def short(dice):
    return dice.uniform(2, 2.2)


def long(dice):
    """Now and then so long that PostgreSQL drops a frozen leader."""
    return (SILENCE_SECONDS if dice.random() < 0.15 else LEASE) + dice.uniform(0.5, 2)


@contextlib.contextmanager
def frozen(pids, with_children=False):
    stopped = []

    def stop(pid):
        with contextlib.suppress(psutil.NoSuchProcess):
            (process := psutil.Process(pid)).suspend()
            stopped.append(process)

    try:
        for pid in pids:
            stop(pid)
        # Listed only now, when their parents can start no more.
        for parent in stopped[:] if with_children else []:
            with contextlib.suppress(psutil.NoSuchProcess):
                for child in parent.children(recursive=True):
                    stop(child.pid)
        yield
    finally:
        for process in reversed(stopped):
            with contextlib.suppress(psutil.NoSuchProcess):
                process.resume()


# Each target waits for its moment, and gives the ids of its processes and the names of its nodes.
def _at_any_moment(case, processes, victims=()):
    case.await_moment()
    return [process.pid for process in processes], victims


def leader(case):
    return _at_any_moment(case, [case.stand.leader.process])


def standby(case):
    """It passes the frames of its nodes on to the leader, so they go quiet."""
    server = case.stand.standby
    return _at_any_moment(case, [server.process], case.stand.tap.nodes_at(server.port))


def controllers(case):
    return _at_any_moment(case, [server.process for server in case.stand.servers])


def agent(case):
    name = case.dice.choice(NAMES)
    return _at_any_moment(case, [case.stand.agents[name]], [name])


def all_agents(case):
    return _at_any_moment(case, case.stand.agents.values(), NAMES)


def postgres(case):
    return _at_any_moment(case, psutil.Process(case.stand.keeper.pid).children())


def prometheus(case):
    return _at_any_moment(case, [case.stand.prometheus])


def iperf3(case):
    found = await_iperf3(case)
    return ([found[1].pid], [found[0]]) if found else ([], [])


TARGETS = [leader, controllers, postgres, agent, all_agents, standby, iperf3, prometheus]


def freeze(target, length, case):
    pids, victims = target(case)
    if not pids:
        return
    case.strike(f"SIGSTOP to {target.__name__}", victims)
    with frozen(pids, with_children=target is postgres):
        case.hold(length(case.dice))
        if length is long and target in (agent, all_agents):
            # Their leases lapse, and the watchdogs restore the nodes.
            eventually(lambda: [c for n in victims for c in case.stand.changes(n)], lambda c: not c)
    case.note("SIGCONT")
