"""A small routing daemon: every node broadcasts its distances, and forgets a silent neighbour."""

import json
import os
import select
import socket
import subprocess
import time

HELLO, HOLD, FAR = 0.2, 0.7, 16
ME, INTERFACE = os.environ["HOPLAB_ADDRESS"], os.environ["HOPLAB_INTERFACE"]
PORT = int(os.environ["HOPLAB_PORT"])

radio = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
radio.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
radio.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, INTERFACE.encode())
radio.bind(("", PORT))
heard: dict[str, tuple[float, dict[str, tuple[int, str]]]] = {}
installed: dict[str, str] = {}

while True:
    routes = {ME: (0, ME)}
    for neighbour, (when, theirs) in sorted(heard.items()):
        for to, (hops, via) in theirs.items():
            usable = time.monotonic() - when < HOLD and via != ME
            if usable and hops + 1 < routes.get(to, (FAR,))[0]:
                routes[to] = (hops + 1, neighbour)

    wanted = {to: via for to, (_, via) in routes.items() if to != ME}
    changes = [f"route del {to}" for to in installed.keys() - wanted.keys()] + [
        f"route replace {to} via {via} dev {INTERFACE} onlink src {ME}"
        for to, via in wanted.items() - installed.items()
    ]
    if changes:
        subprocess.run(["ip", "-batch", "-"], input="\n".join(changes), text=True, check=True)
    installed = wanted

    radio.sendto(json.dumps([ME, routes]).encode(), ("255.255.255.255", PORT))
    until = time.monotonic() + HELLO
    while select.select([radio], [], [], max(until - time.monotonic(), 0))[0]:
        sender, theirs = json.loads(radio.recv(65535))
        if sender != ME:
            heard[sender] = time.monotonic(), theirs
