"""Stand-ins for meters: files and programs as the kernel and the vendors document them."""

import contextlib
import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


def write_tree(root, files):
    """Each file changes at once, as in sysfs."""
    for name, content in files.items():
        (path := root / name).parent.mkdir(parents=True, exist_ok=True)
        (draft := root / "draft").write_text(f"{content}\n")
        draft.chmod(0o755)
        draft.replace(path)
    return root


def folder(path, **files):
    return {f"{path}/{name}": content for name, content in files.items()}


def rapl_zone(zone, name, microjoules=0, span=262_143_328_850):
    return folder(
        f"class/powercap/{zone}", name=name, energy_uj=microjoules, max_energy_range_uj=span
    )


def program(name, output):
    return {f"bin/{name}": f"#!/bin/sh\ncat <<'END'\n{output}\nEND"}


def _plug_answers(kind, watts):
    tasmota = {"Time": "2026-01-01T00:00:00", "ENERGY": {"Total": 0.012, "Power": round(watts)}}
    return {
        "shelly-1": {
            "/shelly": {"type": "SHPLG-S", "auth": False, "num_meters": 1},
            "/meter/0": {"power": watts, "is_valid": True, "total": 4012},
        },
        "shelly-2": {
            "/shelly": {"id": "shellyplusplugs-0", "gen": 2, "auth_en": False},
            "/rpc/Switch.GetStatus?id=0": {"id": 0, "apower": watts, "aenergy": {"total": 6.532}},
        },
        "tasmota": {
            "/cm?cmnd=Status%208": {"StatusSNS": tasmota},
            "/cm?cmnd=WattRes": {"WattRes": 0},
        },
    }[kind]


def plug(kind, watts, port=0):
    """`watts` is a function. Answers come in chunks, as Tasmota's do."""

    class Plug(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            if kind == "tasmota" and self.headers["Referer"] != f"http://{self.headers['Host']}/":
                self.send_error(403)
                return
            body = json.dumps(answer := _plug_answers(kind, watts()).get(self.path)).encode()
            self.send_response(200 if answer else 404)
            self.send_header("Transfer-Encoding", "chunked")
            self.end_headers()
            self.wfile.write(b"%x\r\n%s\r\n0\r\n\r\n" % (len(body), body))

        def log_message(self, *_):
            pass

    return ThreadingHTTPServer(("127.0.0.1", port), Plug)


def is_measuring(pid="self"):
    """Whether a node reflects the probes of a run's first measurement."""
    return f":{20002:04X} 00000000:0000 " in Path(f"/proc/{pid}/net/udp").read_text()


def is_loaded():
    """Whether an agent in this network namespace keeps the cores busy."""
    own = Path("/proc/self/ns/net").readlink()
    for name in Path("/proc").glob("[0-9]*/task/*/comm"):
        with contextlib.suppress(OSError):
            if name.read_text() == "load\n" and (name.parent / "ns/net").readlink() == own:
                return True
    return False


if __name__ == "__main__":
    port, behaviour = [*sys.argv[1:], "probes"][:2]
    draws_more = {"probes": is_measuring, "follows": is_loaded, "stuck": lambda: False}[behaviour]
    server = plug("shelly-2", lambda: 7.0 if draws_more() else 3.0, int(port))
    print(flush=True)
    server.serve_forever()
