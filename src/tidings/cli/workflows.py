"""tidings cancel, workflows, runs and schedules"""

from typing import TYPE_CHECKING, Annotated

import typer

from tidings.cli.options import OnlyTenant
from tidings.cli.remote import (
    AsJson,
    Limit,
    connect,
    plain,
    print_fields,
    print_items,
    print_json,
    print_result,
    print_table,
    say,
)
from tidings.model.problems import Invalid

if TYPE_CHECKING:
    from tidings.model.schedules import ScheduleView
    from tidings.model.workflows import RunView

commands = typer.Typer()
schedules = typer.Typer(help="List, pause and delete the sends that are made again and again.", no_args_is_help=True)
commands.add_typer(schedules, name="schedules")

User = Annotated[str | None, typer.Option(metavar="ID", help="Only this user's.")]
Name = Annotated[str, typer.Argument(help="The schedule's name.")]


@commands.command()
def cancel(
    id: Annotated[str | None, typer.Argument(help="A notification, run or broadcast. Or give --key.")] = None,
    key: Annotated[str | None, typer.Option(help="A `cancel_key`.")] = None,
    user: User = None,
    tenant: Annotated[str | None, typer.Option(metavar="ID", help="Whose key that is.")] = None,
    as_json: AsJson = False,
) -> None:
    """Cancel what has not left yet."""
    if (id is None) == (key is None) or ((user or tenant) and key is None):
        raise Invalid("Give either an id, or --key with any --user and --tenant.")
    with connect() as client:
        if id is None:
            count = client.cancel_by_key(key or "", user=user, tenant=tenant)
            return print_result({"cancelled": count}, as_json, f"Cancelled {count:,}.")
        if id.startswith("brd_"):
            broadcast = client.cancel_broadcast(id)
            return print_result(broadcast, as_json, f"{broadcast.id} is {broadcast.status}.")
        view = client.cancel_run(id) if id.startswith("run_") else client.cancel(id)
    return print_result(view, as_json, f"{view.id} is {view.status}.")


@commands.command()
def workflows(as_json: AsJson = False) -> None:
    """List workflows, with how many runs wait at each step."""
    with connect() as client:
        found = list(client.list_workflows())
    if as_json:
        return print_json(found)
    rows = [
        (each.name, each.version, {name: counts["waiting"] for name, counts in each.counts.items()}) for each in found
    ]
    return print_table(["name", "version", "waiting"], rows, "There is no workflow.")


@commands.command()
def runs(
    user: User = None,
    workflow: Annotated[str | None, typer.Option(metavar="NAME", help="Only this workflow's.")] = None,
    running: Annotated[bool, typer.Option("--running", help="Only those that have not ended.")] = False,
    tenant: OnlyTenant = None,
    broadcast: Annotated[str | None, typer.Option(metavar="ID", help="Only this broadcast's.")] = None,
    limit: Limit = 20,
    as_json: AsJson = False,
) -> None:
    """List runs, newest first. `tidings status ID` shows one."""
    with connect() as client:
        found = client.list_runs(
            user=user, workflow=workflow, status="running" if running else None, tenant=tenant, broadcast=broadcast
        )
        print_items(found, ["id", "created_at", "user", "workflow", "status"], as_json, "No run matches.", limit)


@schedules.command("list")
def list_schedules(user: User = None, tenant: OnlyTenant = None, limit: Limit = 50, as_json: AsJson = False) -> None:
    """Show each schedule's next times, and what came of its last."""
    with connect() as client:
        found = (each if as_json else _with_next_time(each) for each in client.list_schedules(user=user, tenant=tenant))
        columns = ["name", "cron", "timezone", "paused", "upcoming", "last_id", "last_error"]
        print_items(found, columns, as_json, "There is no schedule.", limit)


@schedules.command()
def pause(name: Name, as_json: AsJson = False) -> None:
    """Send nothing until it is resumed."""
    with connect() as client:
        print_result(client.set_schedule_paused(name, True), as_json, f"{name} is paused.")


@schedules.command()
def resume(name: Name, as_json: AsJson = False) -> None:
    """Go on from its next time."""
    with connect() as client:
        view = client.set_schedule_paused(name, False)
    print_result(
        view, as_json, f"{name} is next due at {plain(view.upcoming[0])}." if view.upcoming else f"{name} has ended."
    )


@schedules.command()
def delete(name: Name) -> None:
    """Delete a schedule. What it has sent already goes on."""
    with connect() as client:
        client.delete_schedule(name)
    say(f"{name} is deleted.")


def show_run(run: "RunView", as_json: bool) -> None:
    if as_json:
        return print_json(run)
    fields = ("id", "status", "user", "tenant", "broadcast", "workflow", "workflow_version")
    print_fields({name: getattr(run, name) for name in fields})
    say("")
    return print_items(run.steps, ["name", "status", "reason", "due_at", "notification", "sent", "read"], False, "")


def _with_next_time(schedule: "ScheduleView") -> "ScheduleView":
    del schedule.upcoming[1:]
    return schedule
