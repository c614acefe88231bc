"""A survey as a NetJSON NetworkGraph, which `topology.file` and `medium.file` read."""

import json

from hoplab import __version__
from hoplab.experiment.graphs import SURVEY
from hoplab.output.terminal.survey import SurveyResult


def as_netjson(survey: SurveyResult) -> str:
    """One link for each direction in which something arrived. Its cost is the expected attempts."""
    radios = survey.radio.links if survey.radio else []
    signals = {(link.to, link.at): link.signal_dbm for link in radios}

    def link(sender: str, listener: str, share: float) -> dict[str, object]:
        properties = {"loss": round(1 - share, 6)}
        if signal := signals.get((sender, listener)):
            properties["signal_dbm"] = signal
        ends = {"source": sender, "target": listener}
        return ends | {"cost": round(1 / share, 3), "properties": properties}

    head = {
        "type": "NetworkGraph",
        "protocol": SURVEY,
        "version": __version__,
        "metric": "etx",
        "label": f"{survey.probes} full-size broadcasts from each node, in run {survey.run}",
        "nodes": [{"id": name} for name in survey.heard],
    }
    links = [
        json.dumps(link(sender, listener, min(share, 1)))
        for listener, senders in survey.heard.items()
        for sender, share in senders.items()
        if share
    ]
    # A link on each line, for people who edit the file.
    keys = [f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in head.items()]
    listed = ",\n".join(f"    {each}" for each in links)
    return "{\n" + ",\n".join([*keys, f'  "links": [\n{listed}\n  ]']) + "\n}\n"
