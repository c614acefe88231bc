"""Runs a sweep, and prints the median round-trip time of each protocol and size."""

from hoplab.sdk import Lab

experiment = {
    "name": "cost-of-signing",
    "nodes": ["a", "b", "c", "d"],
    "topology": {"chain": ["a", "b", "c", "d"]},
    "protocol": "$protocol",
    "measure": [{"type": "rtt", "from": "a", "to": "d", "size": "$size", "interval": "10ms"}],
    "sweep": {"protocol": ["plain", "scp"], "size": [64, 1024]},
}

with Lab() as lab:
    run = lab.submit(experiment)  # or the path of a YAML file
    run.wait()
    samples = run.samples()

probes = samples[samples["metric"] == "rtt_ms"]
print(probes.pivot_table("value", "protocol", "param_size", aggfunc="median").round(3))
