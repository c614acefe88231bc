"""A lab with something to show: a stand-in Grafana, a node with sensors, and a few runs."""

import json
import subprocess
import sys

from tests.support.harness import BIN, ODD_NAME, PATH, Hoplab, Lab, eventually, flow, inside, rtt
from tests.support.sensors import folder, write_tree

# It notes how it was started, and answers the health check.
_GRAFANA = f"""#!{sys.executable}
import http.server, json, os, pathlib, sys
started = json.dumps([sys.argv[1:], dict(os.environ)])
pathlib.Path(__file__).with_name("started.json").write_text(started)
class Health(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200 if self.path == "/api/health" else 404)
        self.end_headers()
        self.wfile.write(b'{{"database": "ok"}}')
address = os.environ["GF_SERVER_HTTP_ADDR"], int(os.environ["GF_SERVER_HTTP_PORT"])
http.server.HTTPServer(address, Health).serve_forever()
"""
_SENSORS = folder(
    "class/power_supply/BAT0",
    type="Battery",
    status="Discharging",
    capacity=15,
    power_now=4_200_000,
) | folder("class/thermal/thermal_zone0", type="cpu-thermal", temp=47_000)
SWEEP = {
    "name": ODD_NAME,
    "protocol": "$protocol",
    "sweep": {"protocol": ["plain", "scp"]},
    "measure": [rtt(20, "10ms"), rtt(20, "10ms", size=1024), flow("udp", duration="1s")],
    "repeat": 2,
}
# The ids are fixed, since a search for a number also finds the ids that start with it.
MANY_RUNS = """INSERT INTO runs (id, name, status, source, experiment, roles, seed, virtual,
    trials_planned, trials_finished, warnings, controller_version, cancel_requested, created_at,
    digest_version)
SELECT md5(n::text)::uuid, 'filler ' || n, 'cancelled', source, experiment, roles, seed, virtual,
    trials_planned, 0, warnings, controller_version, true, now() - n * interval '1 hour', 1000
FROM (SELECT * FROM runs LIMIT 1) one, generate_series(1, 10000) n"""


def install_grafana(hoplab):
    """Laid out as Grafana's package is. Returns its home."""
    files = {"share/grafana/bin/grafana": _GRAFANA, "share/grafana/conf/defaults.ini": ""}
    files["share/grafana/data/plugins-bundled/prometheus/plugin.json"] = "{}"
    files["sbin/grafana"] = "#!/bin/sh\necho 'grafana.ini: permission denied' >&2; exit 1"
    prefix = write_tree(hoplab.folder / "usr", files)
    hoplab.env["PATH"] = f"{prefix / 'sbin'}:{PATH}"
    return prefix / "share/grafana"


def start_of_grafana(home):
    """Its arguments and its environment."""
    return json.loads((home / "bin/started.json").read_text())


class Watched:
    def __init__(self, where):
        self.hoplab = Hoplab(where)
        self._grafana = install_grafana(self.hoplab)
        self.lab = Lab(self.hoplab)
        self._laptop = self._enrol_laptop(write_tree(where / "sys", _SENSORS))
        self.sweep = self.hoplab.run(**SWEEP)
        self.broken = self._break_a_chain()

    def _enrol_laptop(self, sysfs):
        """It takes no part in runs, which ask for virtual nodes."""
        options = [f"--controller={self.lab.url}", f"--token-file={self.lab.folder}/enrol.token"]
        options += [
            "--name=Küche",
            "--interface=lo",
            f"--sysfs={sysfs}",
            f"--label=room={ODD_NAME}",
        ]
        options += [f"--state-dir={sysfs.with_name('laptop')}", "--meter=battery"]
        agent = subprocess.Popen([BIN / "hoplab-agent", "run", *options], env={"PATH": PATH})
        eventually(lambda: self.lab.query("hoplab_battery_ratio"))
        return agent

    def _break_a_chain(self):
        process = self.hoplab.start_run(name="broken", measure=[rtt(20, "100ms")])
        self.hoplab.measuring_on("v4")
        inside(self.hoplab.agent("v3").pid, "nft", "delete", "table", "netdev", "hoplab")
        return self.hoplab.result_of(process, status=1)

    def grafana_start(self):
        return start_of_grafana(self._grafana)

    def close(self):
        self._laptop.terminate()
        self._laptop.wait()
        self.hoplab.close()
