"""Runs `deltaknn` commands, one to an argument, and dies if any so much as looks up a host."""

import os
import shlex
import sys

NETWORK_EVENTS = {"socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"}


def refuse_network(event, _):
    if event in NETWORK_EVENTS:
        print(f"network use: {event}", file=sys.stderr, flush=True)
        os._exit(99)


if __name__ == "__main__":
    sys.addaudithook(refuse_network)
    from deltaknn_cli.cli.main import app

    for line in sys.argv[1:]:
        print(f"status {app(shlex.split(line), standalone_mode=False) or 0}", flush=True)
