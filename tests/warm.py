"""A Python that has MMPretrain imported already, since that is most of what a tiny run costs.

``warm.py serve SOCKET`` imports it once, and forks a process for each request until its input ends.
``warm.py run SOCKET ARGUMENTS...`` stands for that process: it hands over its streams, folder and
environment, passes signals on, and ends as the process does.
"""

import functools
import gc
import importlib
import json
import os
import runpy
import select
import signal
import socket
import sys
import threading
from contextlib import suppress

_IMPORTED = (
    "gaeor_mm.apis.running",
    "gaeor_mm.models",
    *(f"mmpretrain.{part}" for part in ("datasets", "engine", "evaluation", "visualization")),
    "matplotlib.backends.backend_agg",
    "matplotlib.figure",
    "torch.distributed.run",
    "torch.utils.cpp_extension",
)


def remember_zoo_paths():
    """MMEngine reads all of MMPretrain's metafiles again for each ``mmpretrain::`` parent."""
    from mmengine.config import config, utils

    config.is_installed = functools.cache(config.is_installed)
    utils.load = functools.cache(utils.load)


def _import_everything():
    for name in _IMPORTED:
        importlib.import_module(name)
    remember_zoo_paths()
    sys.modules["gaeor_mm.apis"].load_config("gaeor_swint_custom")
    gc.freeze()


def _watch(connection, child):
    """Tell the stand-in of its process and how that ended. If the stand-in dies, so does it."""

    def kill_at_hang_up():
        connection.recv(1)
        os.kill(child, signal.SIGKILL)

    threading.Thread(target=kill_at_hang_up, daemon=True).start()
    with suppress(OSError):
        connection.sendall(b"%d\n" % child)
        connection.sendall(b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    os._exit(0)


def _become(connection):
    import numpy
    import torch

    _, streams, _, _ = socket.recv_fds(connection, 1, 3)
    with connection, connection.makefile() as lines:
        arguments, folder, environment = json.loads(lines.readline())
        if child := os.fork():
            _watch(connection, child)
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    # As in fresh interpreters, no two ranks draw the same numbers unless the run sees to it.
    numpy.random.seed()
    torch.seed()
    if arguments[0] == "-u":
        del arguments[0]
    if arguments[0] == "-c":
        exec(arguments[1], {"__name__": "__main__"})
    elif arguments[0] == "-m":
        sys.argv = arguments[1:]
        sys.modules.pop(arguments[1], None)
        runpy.run_module(arguments[1], run_name="__main__", alter_sys=True)
    else:
        sys.argv = arguments
        runpy.run_path(arguments[0], run_name="__main__")


def serve(address):
    watchers = []
    with socket.create_server(address, family=socket.AF_UNIX) as server:
        _import_everything()
        print("ready", flush=True)
        while sys.stdin not in select.select([server, sys.stdin], [], [])[0]:
            connection, _ = server.accept()
            watchers.append(os.fork())
            if not watchers[-1]:
                server.close()
                return _become(connection)
            connection.close()
    for watcher in watchers:
        os.waitpid(watcher, 0)


def run(address, *arguments):
    with socket.socket(socket.AF_UNIX) as connection, connection.makefile() as lines:
        connection.connect(address)
        socket.send_fds(connection, [b"."], [0, 1, 2])
        connection.sendall(json.dumps([arguments, os.getcwd(), dict(os.environ)]).encode() + b"\n")
        child = int(lines.readline())
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, lambda number, _: os.kill(child, number))
        status = int(lines.readline())
    if status < 0:
        os.kill(os.getpid(), signal.SIGKILL)
    sys.exit(status)


if __name__ == "__main__":
    {"serve": serve, "run": run}[sys.argv[1]](*sys.argv[2:])
