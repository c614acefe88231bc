import argparse

from bench.scale import agents, demo, nodes, release, samples, trials

USUAL = {"release": release, "nodes": nodes, "trials": trials, "agents": agents}
LONG = {"samples": samples, "demo": demo}

parser = argparse.ArgumentParser("python -m bench.scale")
parser.add_argument(
    "parts", nargs="*", help=f"of {', '.join(USUAL | LONG)}; left out: all but the last two"
)
for part in parser.parse_args().parts or USUAL:
    (USUAL | LONG)[part].main()
