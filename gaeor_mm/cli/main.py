"""The entry point, which turns a user's mistake into one line and an exit status."""

import argparse
import io
import signal
import sys
from collections.abc import Sequence

from gaeor_mm.cli import collection, models, runs, scans
from gaeor_mm.errors import InputError
from gaeor_mm.utils.memory import collect_garbage_seldom, reuse_freed_memory


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(prog="gaeor", description="Tell cultivars apart from leaf scans.")
    commands = top.add_subparsers(required=True, metavar="COMMAND")
    scans.add_commands(commands)
    collection.add_commands(commands)
    models.add_commands(commands)
    runs.add_commands(commands)
    return top


def main(argv: Sequence[str] | None = None) -> int:
    args = parser().parse_args(argv)
    reuse_freed_memory()
    collect_garbage_seldom()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for names that the terminal lacks
    # Unwind as on Ctrl-C, so that half-written files are removed. `nohup` ignores SIGHUP.
    stops = [s for s in signal.Signals if s.name in ("SIGTERM", "SIGHUP", "SIGQUIT")]
    stops = [stop for stop in stops if signal.getsignal(stop) == signal.SIG_DFL]
    for stop in stops:
        signal.signal(stop, lambda number, _: sys.exit(128 + number))
    try:
        return args.run(args) or 0
    except InputError as error:
        print(f"gaeor: {error}", file=sys.stderr)
    except BrokenPipeError:
        sys.stdout = None  # The reader has left; Python would flush to it once more.
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        print(f"gaeor: {place}{error.strerror or error}", file=sys.stderr)
    except KeyboardInterrupt:
        print("gaeor: stopped", file=sys.stderr)
        return 128 + signal.SIGINT
    finally:
        for stop in stops:
            signal.signal(stop, signal.SIG_DFL)
    return 1
