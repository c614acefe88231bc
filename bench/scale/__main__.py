import argparse

from bench.scale import agents, nodes, samples, trials

PARTS = {"nodes": nodes, "trials": trials, "agents": agents, "samples": samples}

parser = argparse.ArgumentParser("python -m bench.scale")
parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; left out: all but samples")
for part in parser.parse_args().parts or list(PARTS)[:-1]:
    PARTS[part].main()
