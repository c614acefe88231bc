"""Run this in a folder where `hoplab init --example own-program` has written its files."""

from hoplab.sdk import Lab

with Lab() as lab:
    run = lab.submit("own-program.yaml")
    run.wait()
    samples = run.samples()

print(samples.pivot_table("value", "param_bytes", "metric", aggfunc="median").round(3))
