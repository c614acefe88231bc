"""The faults. Each takes a case, waits for a moment of its run, breaks something, and mends it."""

from functools import partial

from tests.support.faults.injections import disks, freezes, links, stops, users

_PLAIN = [
    stops.kill_controller,
    stops.restart_controller,
    stops.kill_agent,
    stops.signal_agent,
    stops.kill_iperf3,
    stops.restart_postgres,
    stops.stop_prometheus,
    links.cut_control_link,
    links.drop_one_node,
    links.drop_all_nodes,
    links.sleep_node,
    links.jump_clock,
    links.repeat_uploads,
    disks.fill_spool_disk,
    disks.fill_database_disk,
    disks.damage_journal,
    disks.damage_spool,
    users.cancel,
    users.cancel_and_resume,
]


def _freezes(length):
    return {
        f"freeze_{target.__name__}_{length.__name__}": partial(freezes.freeze, target, length)
        for target in freezes.TARGETS
    }


# The slowest come first, so that the lanes of a short campaign end together.
FAULTS = _freezes(freezes.long) | {f.__name__: f for f in _PLAIN} | _freezes(freezes.short)
