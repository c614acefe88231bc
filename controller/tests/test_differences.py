"""What the list of runs says that each differs in."""

from hoplab.experiment.differences import differences, in_words, written_settings


def test_the_keys_of_one_measurement_do_not_hide_another_medium():
    rtt, tcp = "{type: rtt, from: a, to: d}", "{type: tcp, from: a, to: d, duration: 1s}"
    sources = [f"measure: [{rtt}]", f"measure: [{rtt}, {tcp}]\nmedium: 802.11g"]
    bare, longer = differences([written_settings(source) for source in sources])
    assert in_words(bare) == ""
    assert in_words(longer, 2) == "medium=802.11g, measure.1=tcp and 3 more"
