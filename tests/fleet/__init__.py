"""Real kernels, daemons and containers. `make test-fleet` prepares and runs these."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
DIST = ROOT / "dist"
SYSTEMS = ROOT / "build/systems"
