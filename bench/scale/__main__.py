import argparse

from bench.scale import agents, nodes, release, samples, trials

PARTS = {"release": release, "nodes": nodes, "trials": trials, "agents": agents, "samples": samples}

parser = argparse.ArgumentParser("python -m bench.scale")
parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; left out: all but samples")
for part in parser.parse_args().parts or list(PARTS)[:-1]:
    PARTS[part].main()
