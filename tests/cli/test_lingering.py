"""The one-machine lab between two commands."""

import shutil

import psutil
import pytest

from tests.support.harness import alive, eventually, rtt


@pytest.fixture
def lingering(fresh):
    fresh.env["HOPLAB_LINGER"] = "60"
    yield fresh
    if lab := fresh.lab_process():
        lab.terminate()
        eventually(lambda: not alive([lab]))


def test_the_next_command_finds_it_and_nothing_is_left_afterwards(lingering):
    lingering("runs")
    lab = lingering.lab_process()
    del lingering.env["HOPLAB_LINGER"]
    assert "starting" not in lingering("run", lingering.write({"measure": [rtt(3)]})).stderr
    lingering.env["HOPLAB_LINGER"] = "1"
    lingering("show")
    assert lingering.lab_process() == lab
    family = [lab, *lab.children(recursive=True)]
    assert {"postgres", "prometheus"} <= {each.name() for each in alive(family)}
    eventually(lambda: not alive(family), seconds=30)


def test_a_command_with_another_agent_gets_a_lab_of_its_own(lingering):
    lingering("runs")
    lingering.env["HOPLAB_AGENT"] = "no-such-agent"
    refused = lingering("run", lingering.write({"measure": [rtt(3)]}), status=1)
    assert "HOPLAB_AGENT is no-such-agent" in refused.stderr and not lingering.lab_process()


def test_it_ends_when_its_folder_is_removed(lingering):
    lingering("runs")
    family = [lab := lingering.lab_process(), *psutil.Process(lab.pid).children(recursive=True)]
    shutil.rmtree(lingering.home)
    eventually(lambda: not alive(family), seconds=40)
    assert not lingering.home.exists()


def test_a_time_that_is_no_number_is_refused(lingering):
    lingering.env["HOPLAB_LINGER"] = "long"
    assert "HOPLAB_LINGER must be a number of seconds" in lingering("runs", status=2).stderr
