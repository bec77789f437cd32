"""Runs the installed `scrapy` and `campus` scripts in forks of a process that has imported their libraries.

Importing third-party libraries is most of a short command's CPU time. Each fork still imports campuscrawl and
the workspace's settings itself, and exits through the interpreter's normal shutdown.
"""

import contextlib
import gc
import importlib
import json
import os
import runpy
import signal
import socket
import subprocess
import sys
import threading

#: No library that reads the environment on import (tldextract) or installs Twisted's reactor may be listed.
PRELOADED_MODULES = {
    "campus": "asyncio numpy orjson redis rich.console rich.table sqlite3 typer urllib.request",
    "scrapy": "itemadapter numpy orjson pycurl redis requests scrapy.cmdline scrapy.core.engine uvloop",
}
MAX_MESSAGE_SIZE = 2**17


class ForkedProcess:
    """The subset of `subprocess.Popen` that the tests use. `connection` gives the pid, then the status."""

    def __init__(self, connection, command):
        self._connection, self.args, self.returncode = connection, command, None
        self.pid = int(connection.recv(MAX_MESSAGE_SIZE))

    def wait(self, timeout=None):
        if self.returncode is None:
            self._connection.settimeout(timeout)
            try:
                self.returncode = int(self._connection.recv(MAX_MESSAGE_SIZE))
            except (TimeoutError, BlockingIOError):
                raise subprocess.TimeoutExpired(self.args, timeout) from None
            self._connection.close()
        return self.returncode

    def poll(self):
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.wait(0)
        return self.returncode

    def send_signal(self, signal_number):
        if self.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, signal_number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


class ForkServerPool(contextlib.ExitStack):
    """Start fork servers on demand, and stop them on exit."""

    def __init__(self):
        super().__init__()
        self._connections, self._lock = {}, threading.Lock()

    def start_process(self, command, *, cwd, stdout, stderr, server_index=0):
        """Run `command`, a script and its arguments. Forks with one `server_index` share a hash seed."""
        # These variables take effect when the interpreter starts, so each set of values needs its own server.
        variables = frozenset(item for item in os.environ.items() if item[0].startswith(("PYTHON", "LD_")))
        key = command[0].name, server_index, variables
        request = {"argv": list(map(str, command)), "cwd": str(cwd), "environment": dict(os.environ)}
        local_socket, remote_socket = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with self._lock, remote_socket:
            if key not in self._connections:
                self._connections[key] = self._start_server(command[0].name)
            descriptors = [remote_socket.fileno(), stdout.fileno(), stderr.fileno()]
            socket.send_fds(self._connections[key], [json.dumps(request).encode()], descriptors)
        return ForkedProcess(local_socket, command)

    def _start_server(self, script_name):
        local_socket, remote_socket = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with remote_socket:
            command = [sys.executable, "-P", __file__, script_name]
            self.enter_context(subprocess.Popen(command, stdin=remote_socket, stdout=subprocess.DEVNULL))
        return self.enter_context(local_socket)


def serve_requests():
    """Fork for each request on standard input. Return only in a fork, with its request and output files."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    with socket.socket(fileno=os.dup(0)) as control_socket:
        while True:
            message, descriptors, *_ = socket.recv_fds(control_socket, MAX_MESSAGE_SIZE, 3)
            if not message:
                sys.exit()
            if os.fork() == 0:
                break
            for descriptor in descriptors:
                os.close(descriptor)
    status_descriptor, *output_descriptors = descriptors
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    # Only a parent can read an exit status, so the first fork waits for a second one and reports it.
    if pid := os.fork():
        with contextlib.suppress(BrokenPipeError):
            os.write(status_descriptor, b"%d" % pid)
            os.write(status_descriptor, b"%d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
        os._exit(0)
    os.close(status_descriptor)
    return json.loads(message), output_descriptors


def run_script(request, output_descriptors):
    for target, descriptor in enumerate(output_descriptors, 1):
        os.dup2(descriptor, target)
        os.close(descriptor)
    os.chdir(request["cwd"])
    os.environ.clear()
    os.environ.update(request["environment"])
    sys.argv, sys.orig_argv = request["argv"], [sys.executable, *request["argv"]]
    runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    # campuscrawl sets this before it imports NumPy. A process that forks must have no BLAS threads.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    for module_name in PRELOADED_MODULES[sys.argv[1]].split():
        importlib.import_module(module_name)
    # Otherwise each fork's garbage collector would touch, and so copy, the libraries' objects.
    gc.freeze()
    run_script(*serve_requests())
