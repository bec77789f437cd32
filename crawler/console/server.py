"""The console's listening socket and HTTP server."""

import gc
import os
import socket
import sys

import uvicorn
from starlette.types import ASGIApp

from campuscrawl.errors import CampusError


def create_listener(address: str, port: int) -> socket.socket:
    try:
        family, *_, socket_address = socket.getaddrinfo(address, port, type=socket.SOCK_STREAM)[0]
        return socket.create_server(socket_address, family=family)
    except socket.gaierror as error:
        raise CampusError(f"{address} is not an address of this machine: {error.strerror}.") from None
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise CampusError(f"Port {port} of {address} cannot be used: {cause}. Try another --port.") from None


def run_server(app: ASGIApp, listener: socket.socket) -> None:
    # While a graph is computed in the background, each store call waits this long for the GIL.
    sys.setswitchinterval(0.0005)
    # Graph records have no cycles, but every request would stall while the collector traversed them.
    gc.freeze()
    gc.set_threshold(100_000)
    config = uvicorn.Config(
        app,
        # A request's line holds the token, and whatever someone searched for.
        access_log=False,
        log_level="warning",
        server_header=False,
        lifespan="off",
        ws="none",
        timeout_graceful_shutdown=3,
    )
    uvicorn.Server(config).run([listener])
