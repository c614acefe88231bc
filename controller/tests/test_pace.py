"""Whether the host kept up with the air."""

from hoplab.engine.analysis.emulation import assess
from hoplab.engine.plan.air import air_model
from hoplab.experiment.load import load
from hoplab.model.results.packet_path import AirTally

TWO_FLOWS = """\
name: x
nodes: [a, b]
topology: {chain: [a, b]}
medium: 802.11g
measure: [{type: udp, from: a, to: b}, {type: udp, from: b, to: a, alongside: true}]
"""
NOTHING = dict.fromkeys(["retries", "lost", "queue_full", "airtime", "overflowed"], 0)
PROMPT = AirTally(**NOTHING, busy=[], delivered=100, modelled=1000, lateness=10, late_frames=0)
LATE = PROMPT.model_copy(update={"lateness": 900, "late_frames": 60})


def assessed(*air):
    [point] = load(TWO_FLOWS).points
    return assess(point, {}, air, {}, air_model(point)).emulation


def test_lateness_after_measurements_that_ran_together_does_not_count():
    after, during = assessed(PROMPT, LATE), assessed(LATE, PROMPT)
    assert (after.kept_up, after.host_added) == (True, 0.01)
    assert (during.kept_up, during.host_added) == (False, 0.9)


def test_a_daemons_broadcasts_do_not_hide_that_most_other_frames_were_late():
    crowded = LATE.model_copy(update={"delivered": 1100, "untimed": 1000})
    assert not assessed(crowded, PROMPT).kept_up
