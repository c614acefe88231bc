import random

from hoplab.kinds.measurements.multiparty.critical_path import moments
from hoplab.model.wire.multiparty import Turn


def sent(at, label):
    return at, Turn(label=label)


def received(at, sender, label):
    return at, Turn.model_validate({"from": sender, "label": label})


def marked(at, moment):
    return at, Turn(moment=moment)


def test_listeners_compute_side_by_side_and_the_slowest_counts():
    speaker = [marked(0, "began"), sent(5, 1), marked(6, "ended")]
    listeners = [[received(0, 0, 1), marked(own, "ended")] for own in (2, 7, 3)]
    assert moments([speaker, *listeners]) == {"began": 0, "ended": 12}


def test_computing_before_a_message_comes_overlaps_with_its_sender():
    assert moments([[received(4, 1, 9), marked(5, "ended")], [sent(10, 9)]]) == {"ended": 11}
    assert moments([[received(14, 1, 9), marked(15, "ended")], [sent(10, 9)]]) == {"ended": 15}


def test_a_relay_race_takes_the_sum_in_any_order_of_parties():
    dice = random.Random(7)
    for _ in range(50):
        order = dice.sample(range(20), 20)
        times, courses = [dice.randrange(100) for _ in order], {}
        for place, (party, time) in enumerate(zip(order, times, strict=True)):
            waits = [received(0, order[place - 1], 0)] * (place > 0)
            courses[party] = [*waits, sent(time, 0), marked(time, "ended")]
        assert moments([courses[party] for party in range(20)]) == {"ended": sum(times)}


def test_a_message_that_was_never_sent_ends_the_course():
    assert moments([[marked(1, "began"), received(1, 1, 0), marked(2, "ended")], []]) == {
        "began": 1
    }
