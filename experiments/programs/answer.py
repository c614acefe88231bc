"""answer.py PORT: sends each client as many bytes as its first line asks for."""

import os
import socket
import sys

with socket.create_server((os.environ["HOPLAB_ADDRESS"], int(sys.argv[1]))) as server:
    while True:
        client, _ = server.accept()
        with client, client.makefile() as request:
            client.sendall(bytes(int(request.readline())))
