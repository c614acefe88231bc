"""Nodes that lose their links or their time."""

import contextlib

from tests.support.faults.injections.freezes import frozen
from tests.support.faults.stand import LEASE, NAMES
from tests.support.harness import inside


def cut_control_link(case):
    name = case.dice.choice(NAMES)
    case.await_moment()
    case.strike("cut the control link of", [name])
    with case.stand.tap.cut([name]):
        case.hold(LEASE + 0.5)
        case.stand.await_restored(name)


@contextlib.contextmanager
def _off_the_air(stand, names):
    def switch(state):
        commands = "".join(f"link set {name} {state}\n" for name in names)
        inside(stand.host, "ip", "-batch", "-", stdin=commands)

    switch("down")
    try:
        yield
    finally:
        switch("up")


def _drop_out(case, names):
    """They lose both the controller and each other, as when Wi-Fi fails."""
    silently = case.dice.random() < 0.5
    case.await_moment()
    case.strike(f"drop out {'silently' if silently else 'with a reset'}:", names)
    with case.stand.tap.cut(names, silently), _off_the_air(case.stand, names):
        case.hold(LEASE + case.dice.uniform(0.5, 3))


def drop_one_node(case):
    _drop_out(case, [case.dice.choice(NAMES)])


def drop_all_nodes(case):
    _drop_out(case, NAMES)


def sleep_node(case):
    """All of it stands still, its watchdog too. It wakes with dead links and a later time."""
    stand, name = case.stand, case.dice.choice(NAMES)
    seconds = case.dice.choice([2, LEASE + 2])
    case.await_moment()
    case.strike("suspend", [name])
    with (
        frozen([stand.agents[name].pid], with_children=True),
        stand.tap.cut([name]),
        _off_the_air(stand, [name]),
    ):
        case.hold(seconds)
        stand.set_clock(name, 8 * 3600)
    case.await_end()
    stand.set_clock(name, 0)


def jump_clock(case):
    name, seconds = case.dice.choice(NAMES), case.dice.choice([-3600, 3600])
    case.await_moment()
    case.strike(f"{seconds:+} s on the clock of", [name])
    case.stand.set_clock(name, seconds)
    case.hold(case.dice.uniform(0.1, 2))
    case.stand.set_clock(name, 0)


def repeat_uploads(case):
    case.strike("repeat the uploads of", NAMES)
    case.stand.tap.stuttering.update(NAMES)
    case.await_end()
    case.stand.tap.stuttering.clear()
    assert case.record.repeats, "no upload was acknowledged twice"
