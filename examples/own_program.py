from pathlib import Path

from hoplab.sdk import Lab

with Lab() as lab:
    run = lab.submit(Path(__file__).parents[1] / "experiments" / "own-program.yaml")
    run.wait()
    samples = run.samples()

print(samples.pivot_table("value", "param_bytes", "metric", aggfunc="median").round(3))
