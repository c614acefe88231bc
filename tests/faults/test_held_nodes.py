"""Work by hand on real nodes: who may do it, and what ends it."""

import contextlib
import signal

import psutil
import pytest

from tests.support.harness import PAIR, Hoplab, eventually, inside, read_until, rtt
from tests.support.room import Room

pytestmark = pytest.mark.slow


@pytest.fixture
def room(tmp_path):
    with contextlib.closing(Room(tmp_path, ["laptop", "pi"], lease=5)) as made:
        yield made


def sleepers():
    return [p for p in psutil.process_iter(["cmdline"]) if p.info["cmdline"] == ["sleep", "87.5"]]


def test_it_needs_the_owners_leave_is_its_users_alone_and_ends_with_the_lease(room, tmp_path):
    admin = room.hoplab
    file, before = admin.write(PAIR | {"measure": [rtt(3)]}), room.state("pi")
    room.enrol("laptop", "--allow=commands")
    room.enrol("pi")
    assert "--allow commands" in admin("up", file, status=2).stderr
    room.enrol("pi", "--allow=commands")

    with contextlib.closing(Hoplab(tmp_path, admin.prefix)) as user:
        token = admin("user", "add", "tester", "--role=experimenter").stdout.strip()
        user.env = admin.env | {"HOPLAB_TOKEN": token}
        up = user.start("up", file)
        read_until(up, "Ctrl-C")
        assert "from d (198.18.0.2)" in user("exec", "a", "--", "ping", "-c1", "d").stdout
        # Without leave for routing daemons, a program cannot read the node's traffic.
        assert "permi" in user("exec", "a", "--", "tcpdump", "-c1", status=1).stderr
        for verb in (("exec", "a", "true"), ("link", "cut", "a", "d"), ("continue",)):
            assert "Only they may" in admin(*verb, "--run=latest", status=1).stderr
        done = {(each["actor"], each["action"]) for each in admin.json("audit")}
        assert done >= {("tester", "run.session"), ("admin", "refused")}

        sessions = [user.start("exec", role, "--", "sleep", "87.5") for role in "ad"]
        eventually(lambda: len(sleepers()) == 2)
        inside(room.nodes["pi"], "ip", "link", "set", "eth0", "down")
        eventually(lambda: not sleepers())
        assert all(user.finish(session, 1).stderr for session in sessions)
        eventually(lambda: room.state("pi")[0] == before[0])

        inside(room.nodes["pi"], "ip", "link", "set", "eth0", "up")
        assert user.json("measure")["status"] == "succeeded"
        folder = user("exec", "d", "--", "pwd").stdout.strip()
        up.send_signal(signal.SIGINT)
        user.finish(up)
    assert room.state("pi") == before and not (tmp_path / folder).exists()


def test_no_line_crosses_the_radio_under_test_until_its_trial_has_ended(room):
    room.enrol("laptop", "--allow=commands")
    room.enrol("pi", "--allow=commands", "--one-radio")
    service = {"run": ["sh", "-c", "echo here; exec sleep 60"]}
    file = room.hoplab.write(PAIR | {"services": [service], "measure": [rtt(40, "100ms")]})
    process = room.hoplab.start("run", file, "--logs")
    next(line for line in process.stderr if "sh: here" in line)
    roles = {node["name"]: role for role, node in room.hoplab.json("show")["nodes"].items()}
    said = [line for line in room.hoplab("logs").stdout.splitlines() if "sh: here" in line]
    assert [line.split()[3] for line in said] == [roles["laptop"]]
    assert f"{roles['pi']} sh: here" in process.stderr.read() and process.wait() == 0
