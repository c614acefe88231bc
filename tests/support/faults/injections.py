"""The faults. Each takes the stand, the run and dice, breaks something, and mends it again."""

import contextlib
import signal
import time

import psutil

from tests.support.faults.stand import LEASE, NAMES
from tests.support.harness import eventually


def _has_ended(stand, run):
    return stand.get(f"runs/{run}/progress")["finished_at"]


def kill_controller(stand, run, dice):
    """Mostly the leader, and sometimes both."""
    doomed = dice.choice([[stand.leader], [stand.leader], stand.servers[:], stand.servers[:1]])
    for server in doomed:
        server.process.kill()
        server.process.wait()
    time.sleep(dice.uniform(0, 2))
    stand.servers = [stand.serve(each.port) if each in doomed else each for each in stand.servers]


def kill_agent(stand, run, dice):
    stand.agents[name := dice.choice(NAMES)].kill()
    stand.agents[name].wait()
    eventually(lambda: stand.state(name), lambda now: now == stand.pristine[name], seconds=20)
    time.sleep(dice.choice([0, LEASE + 1]))
    stand.start_agent(name)


def kill_iperf3(stand, run, dice):
    def running():
        children = (
            c for agent in stand.agents.values() for c in psutil.Process(agent.pid).children()
        )
        with contextlib.suppress(psutil.NoSuchProcess):
            return [c for c in children if c.name() == "iperf3" and c.status() != "zombie"]

    if found := eventually(lambda: running() or (_has_ended(stand, run) and [None])):
        with contextlib.suppress(psutil.NoSuchProcess, AttributeError):
            dice.choice(found).kill()


def restart_postgres(stand, run, dice):
    """A fast or immediate shutdown, or a kill. Its keeper starts it again, once it may."""
    keeper = psutil.Process(stand.keeper.pid)
    [server] = keeper.children()
    keeper.suspend()
    server.send_signal(dice.choice([signal.SIGINT, signal.SIGQUIT, signal.SIGKILL]))
    time.sleep(dice.choice([0.2, LEASE + 1]))
    keeper.resume()
    eventually(lambda: keeper.children(), lambda now: now not in ([], [server]))


def stop_prometheus(stand, run, dice):
    stand.prometheus.kill()
    stand.prometheus.wait()
    eventually(lambda: _has_ended(stand, run))
    stand.start_prometheus()


def cut_control_link(stand, run, dice):
    stand.tap.cut.add(name := dice.choice(NAMES))
    time.sleep(LEASE + 1.5)
    eventually(lambda: stand.state(name), lambda now: now == stand.pristine[name], seconds=20)
    stand.tap.cut.clear()


def fill_spool_disk(stand, run, dice):
    filler = stand.disk(dice.choice(NAMES)) / "filler"
    with filler.open("wb", buffering=0) as file:
        # Again and again, since each upload frees some.
        while not _has_ended(stand, run):
            with contextlib.suppress(OSError):
                file.write(bytes(2**22))
            time.sleep(0.02)
    filler.unlink()


def jump_clock(stand, run, dice):
    stand.set_clock(name := dice.choice(NAMES), dice.choice([-3600, 3600]))
    time.sleep(dice.uniform(0.5, 3))
    stand.set_clock(name, 0)


def repeat_uploads(stand, run, dice):
    stand.tap.stuttering.update(NAMES)
    eventually(lambda: _has_ended(stand, run))
    stand.tap.stuttering.clear()


def cancel(stand, run, dice):
    answer = dice.choice(stand.servers).admin.post(f"/api/v1/runs/{run}/cancel")
    assert answer.status_code in (200, 409)


# Each with what the run's error must match if it does not succeed. With None, it must succeed.
FAULTS = {
    kill_controller: None,
    kill_agent: "its agent restarted|was silent",
    kill_iperf3: "iperf3",
    restart_postgres: None,
    stop_prometheus: None,
    cut_control_link: "was silent|lease lapsed",
    fill_spool_disk: "No space left on device",
    jump_clock: None,
    repeat_uploads: None,
    cancel: "^cancelled$",
}
