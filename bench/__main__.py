"""Runs the scenarios that are asked for. It exits 1 if a run was unsound; a missed target is only printed."""

import argparse
import importlib
import pkgutil
import resource
import signal
import sys
import tempfile
from pathlib import Path
from types import ModuleType

import msgspec
import uvloop

from bench.harness import Bench, Failure
from bench.harness.figures import Figure
from tidings.drill.site import SetupError


def scenarios() -> dict[str, ModuleType]:
    names = [each.name for each in pkgutil.iter_modules([str(Path(__file__).parent)]) if each.name != "__main__"]
    modules = {name: importlib.import_module(f"bench.{name}") for name in names}
    return {name: module for name, module in modules.items() if callable(getattr(module, "run", None))}


def summary(module: ModuleType) -> str:
    return (module.__doc__ or "").partition("\n")[0]


def parse(found: dict[str, ModuleType]) -> argparse.Namespace:
    listing = "\n".join(f"  {name:<11} {summary(module)}" for name, module in found.items())
    parser = argparse.ArgumentParser(
        "python -m bench", epilog=f"scenarios:\n{listing}", formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("scenarios", nargs="*", default=["batches"], metavar="SCENARIO", help="default: batches")
    parser.add_argument("--size", type=int, help="notifications or rows, in place of the scenario's own number")
    parser.add_argument("--seconds", type=float, help="for scenarios that run for a time, in place of their own")
    parser.add_argument("--rounds", type=int, default=3, help="for scenarios that compare (default: 3)")
    parser.add_argument("--only", type=lambda text: text.split(","), help="some of a scenario's cases: a,b")
    parser.add_argument(
        "--store",
        default="sqlite",
        help="sqlite (default), a sqlite:/// URL, postgres for a throwaway server, kafka for that and a broker, "
        "or a postgresql:// URL for a throwaway database on that server",
    )
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the SQLite store here, and reuse what is there")
    parser.add_argument("--listmonk", type=Path, metavar="FILE", help="a listmonk binary, as a peer for newsletter")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the figures to this file")
    options = parser.parse_args()
    if unknown := [name for name in options.scenarios if name not in found]:
        parser.error(f"there is no scenario {unknown[0]!r}. Choose from {', '.join(found)}.")
    return options


async def run(found: dict[str, ModuleType], options: argparse.Namespace) -> None:
    # So that being told to stop takes the servers down too.
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    figures: list[Figure] = []
    for name in options.scenarios:
        print(f"{name}: {summary(found[name])}", flush=True)
        with tempfile.TemporaryDirectory(prefix="tidings-bench-") as scratch:
            bench = Bench(
                scenario=name,
                scratch=Path(scratch),
                store=options.store,
                keep=options.keep and options.keep.resolve(),
                listmonk=options.listmonk and options.listmonk.resolve(),
                rounds=options.rounds,
                chosen_size=options.size,
                chosen_seconds=options.seconds,
                only=options.only,
                figures=figures,
            )
            await found[name].run(bench)
        if options.json:
            options.json.write_bytes(msgspec.json.format(msgspec.json.encode(figures)))


def main() -> None:
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    found = scenarios()
    try:
        uvloop.run(run(found, parse(found)))
    except (Failure, SetupError) as failure:
        sys.exit(f"Failed: {failure}")


main()
