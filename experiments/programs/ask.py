"""ask.py ADDRESS PORT BYTES: times twenty requests, each on a new connection."""

import json
import os
import socket
import sys
import time
from pathlib import Path

address, port, size = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
for _ in range(20):
    started = time.perf_counter()
    with socket.create_connection((address, port)) as server, server.makefile("rb") as reply:
        connected = time.perf_counter()
        server.sendall(f"{size}\n".encode())
        if len(reply.read()) != size:
            sys.exit("the reply was cut short")
    ended = time.perf_counter()
    times = {"connect_ms": (connected - started) * 1000, "reply_ms": (ended - connected) * 1000}
    print(json.dumps(times))

Path(os.environ["HOPLAB_OUTPUT"], "python.txt").write_text(sys.version)
