"""tidings drill"""

import shutil
import signal
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from tidings.drill.faults import Result
    from tidings.drill.trial import Plan

commands = typer.Typer()

_FAULTS = (
    "Any of kill, stop, freeze, down, failover, slow, throttle, drop, flood, hang, template, clock, child; "
    "and with --store: node-kill, node-freeze, database-restart, broker-restart. Default: all."
)


@commands.command()
def drill(
    faults: Annotated[list[str] | None, typer.Argument(help=_FAULTS, show_default=False)] = None,
    size: Annotated[
        int, typer.Option(min=1, max=1_000_000, help="Notifications for kill, stop and node faults.")
    ] = 4000,
    kills: Annotated[int, typer.Option(min=1, help="How many SIGKILLs, and how many SIGTERMs.")] = 3,
    store: Annotated[
        str | None, typer.Option(help="A PostgreSQL server's URL: run three nodes in throwaway databases there.")
    ] = None,
    restart_database: Annotated[str | None, typer.Option(help="A shell command that restarts that server.")] = None,
    queue: Annotated[str | None, typer.Option(help="A kafka:// URL: keep the lanes in throwaway topics there.")] = None,
    restart_broker: Annotated[str | None, typer.Option(help="A shell command that restarts that broker.")] = None,
    json: Annotated[bool, typer.Option("--json", help="Print JSON in place of the table.")] = False,
) -> None:
    """Put a throwaway service through faults, and check its promises. Exits 1 on a breach, 2 if it could not run."""
    import msgspec
    import uvloop

    from tidings.drill.faults import choose
    from tidings.drill.site import SetupError
    from tidings.drill.trial import Plan
    from tidings.model.problems import Invalid

    directory = Path(tempfile.mkdtemp(prefix="tidings-drill-"))
    plan = Plan(
        directory=directory,
        size=size,
        kills=kills,
        store=store,
        restart_database=restart_database,
        queue=queue,
        restart_broker=restart_broker,
    )
    # So that being told to stop takes the nodes down too.
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    held = True
    try:
        results = uvloop.run(_run(choose(faults or [], plan), plan))
        held = all(result.held for result in results)
    except (Invalid, SetupError) as error:
        print(f"Error: {error.detail if isinstance(error, Invalid) else error}", file=sys.stderr)
        raise typer.Exit(2) from None
    finally:
        if held:
            shutil.rmtree(directory)
    if json:
        print(msgspec.json.encode({"held": held, "faults": results}).decode())
    else:
        _print_table(results)
    print("Every promise held." if held else f"A promise was broken. The evidence is in {directory}", file=sys.stderr)
    raise typer.Exit(0 if held else 1)


async def _run(names: list[str], plan: "Plan") -> "list[Result]":
    from tidings.drill import faults

    results = []
    for name in names:
        print(f"{name}: {faults.describe(name)}", file=sys.stderr)
        results.append(await faults.run(name, plan))
    return results


def _print_table(results: "list[Result]") -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table("Fault", "Promise", "Result", "Figures", box=box.HORIZONTALS)
    for result in results:
        for index, finding in enumerate(result.findings):
            verdict = "[green]held[/]" if finding.held else "[bold red]BREACH[/]"
            figures = "\n".join([finding.figures, *finding.examples])
            table.add_row("" if index else result.fault, finding.promise, verdict, figures)
        table.add_section()
    Console(width=None if sys.stdout.isatty() else 140).print(table)
