"""tidings send, explain and status"""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tidings.cli.arguments import addresses, variables
from tidings.cli.options import OnlyTemplate, OnlyTenant, OnlyTopic
from tidings.cli.remote import (
    AsJson,
    Limit,
    connect,
    plain,
    print_content,
    print_fields,
    print_items,
    print_json,
    print_result,
    print_table,
    say,
)
from tidings.cli.topics import show_broadcast
from tidings.cli.workflows import show_run
from tidings.model.problems import Invalid
from tidings.model.statuses import Priority

if TYPE_CHECKING:
    from tidings.client import Client, Send, shapes
    from tidings.model.topics import BroadcastView
    from tidings.model.views import NotificationView, Prediction

WAIT_SECONDS = 30

commands = typer.Typer()

Template = Annotated[str | None, typer.Argument(help="The template's name. Or give --text.")]
User = Annotated[str | None, typer.Option(metavar="ID", help="A known user.")]
To = Annotated[list[str] | None, typer.Option(metavar="[CHANNEL=]ADDRESS", help="An address for this send alone.")]
Data = Annotated[
    list[str] | None,
    typer.Option("--data", "-d", metavar="NAME=TEXT", help="A variable. Also NAME:=JSON, or a whole JSON object."),
]
Text = Annotated[str | None, typer.Option(help="A literal message, in place of a template.")]
Subject = Annotated[str | None, typer.Option(help="With --text: an email's subject, or a push or inbox title.")]
Channels = Annotated[list[str] | None, typer.Option("--channel", help="Only this channel. May be repeated.")]
Kind = Annotated[str | None, typer.Option(help="Default: the template's.")]
Urgency = Annotated[Priority | None, typer.Option(help="Default: the kind's.")]
SendAt = Annotated[str | None, typer.Option(metavar="TIME", help="Like 2030-01-31T09:00:00Z.")]
ExpiresIn = Annotated[str | None, typer.Option(metavar="DURATION", help="Like 5m.")]
Workflow = Annotated[str | None, typer.Option(metavar="NAME", help="Run this, in place of a template.")]
Tenant = Annotated[str | None, typer.Option(metavar="ID", help="The tenant that it is sent for.")]
Topics = Annotated[list[str] | None, typer.Option("--topic", help="Its subscribers, in place of --user. Repeatable.")]
Except = Annotated[list[str] | None, typer.Option("--except", metavar="ID", help="With --topic: not this user.")]
About = Annotated[list[str] | None, typer.Option(metavar="TOPIC", help="A topic whose mutes apply.")]
CollapseKey = Annotated[str | None, typer.Option(help="Merges it with others that have this key.")]


@commands.command()
def send(
    template: Template = None,
    user: User = None,
    to: To = None,
    data: Data = None,
    text: Text = None,
    subject: Subject = None,
    channels: Channels = None,
    kind: Kind = None,
    priority: Urgency = None,
    send_at: SendAt = None,
    expires_in: ExpiresIn = None,
    collapse_key: CollapseKey = None,
    workflow: Workflow = None,
    tenant: Tenant = None,
    topics: Topics = None,
    excluded: Except = None,
    about: About = None,
    cancel_key: Annotated[str | None, typer.Option(help="Your own name for it, to cancel it by.")] = None,
    replace: Annotated[bool, typer.Option("--replace", help="First cancel what waits under --cancel-key.")] = False,
    attach: Annotated[list[Path] | None, typer.Option(exists=True, dir_okay=False, help="A file, for email.")] = None,
    idempotency_key: Annotated[str | None, typer.Option(help="Makes a repeat harmless for 24 hours.")] = None,
    wait: Annotated[bool, typer.Option("--wait", help="Show what became of it, and fail if it did not go.")] = False,
    as_json: AsJson = False,
) -> None:
    """Send a notification, and print its id."""
    request = _request(template, user, to, topics, data, text, subject, channels, workflow)
    request.update({"tenant": tenant, "except_": excluded, "about": about})
    request.update({"kind": kind, "priority": priority, "send_at": send_at, "expires_in": expires_in})
    request.update({"collapse_key": collapse_key, "idempotency_key": idempotency_key})
    request.update({"cancel_key": cancel_key, "replace": replace})
    request["attachments"] = [_attachment(path) for path in attach or ()]
    with connect() as client:
        accepted = client.send(**request)
        if accepted.duplicate:
            say("This repeats an earlier request, so nothing new was sent.", err=True)
        if not wait:
            return print_result(accepted, as_json, accepted.id)
        if topics:
            broadcast = _broadcast_outcome(client, accepted.id, 0 if send_at or workflow else WAIT_SECONDS)
            show_broadcast(broadcast, as_json)
            raise typer.Exit(bool(broadcast.counts.failed))
        if workflow:  # It may take days.
            return show_run(client.get_run(accepted.id), as_json)
        notification = _outcome(client, accepted.id)
    _show(notification, as_json)
    raise typer.Exit(0 if notification.status in ("sent", "delivered", "scheduled") else 1)


@commands.command()
def explain(
    template: Template = None,
    user: User = None,
    to: To = None,
    data: Data = None,
    text: Text = None,
    subject: Subject = None,
    channels: Channels = None,
    kind: Kind = None,
    priority: Urgency = None,
    send_at: SendAt = None,
    expires_in: ExpiresIn = None,
    collapse_key: CollapseKey = None,
    workflow: Workflow = None,
    tenant: Tenant = None,
    topics: Topics = None,
    excluded: Except = None,
    about: About = None,
    at: Annotated[str | None, typer.Option(metavar="TIME", help="Pretend that it is then.")] = None,
    as_json: AsJson = False,
) -> None:
    """Say what a send would do on each channel, and why. Nothing is sent."""
    request = _request(template, user, to, topics, data, text, subject, channels, workflow)
    request.update({"tenant": tenant, "except_": excluded, "about": about})
    request.update({"kind": kind, "priority": priority, "send_at": send_at, "expires_in": expires_in})
    request["collapse_key"] = collapse_key
    with connect() as client:
        explanation = client.explain(at=at, **request)
    if as_json:
        print_json(explanation)
    elif explanation.steps:
        for step in explanation.steps:
            typer.secho(plain(f"Step {step.name}, at {plain(step.due_at)}: {step.status}"), bold=True, underline=True)
            say(f"{step.detail or ''}\n".lstrip())
            for prediction in step.deliveries:
                _show_prediction(prediction)
    else:
        for prediction in explanation.deliveries:
            _show_prediction(prediction)


@commands.command()
def status(
    id: Annotated[
        str | None, typer.Argument(help="A notification, run or broadcast. Without it, the latest are listed.")
    ] = None,
    user: Annotated[str | None, typer.Option(metavar="ID", help="List this user's.")] = None,
    to: Annotated[str | None, typer.Option(metavar="ADDRESS", help="List those to it, or to its user.")] = None,
    idempotency_key: Annotated[str | None, typer.Option(help="Find the one with this key.")] = None,
    tenant: OnlyTenant = None,
    topic: OnlyTopic = None,
    template: OnlyTemplate = None,
    broadcast: Annotated[str | None, typer.Option(metavar="ID", help="Only this broadcast's.")] = None,
    limit: Limit = 20,
    as_json: AsJson = False,
) -> None:
    """Tell what happened to a notification."""
    with connect() as client:
        if id is not None and id.startswith("run_"):
            show_run(client.get_run(id), as_json)
        elif id is not None and id.startswith("brd_"):
            show_broadcast(client.get_broadcast(id), as_json)
        elif id is not None:
            _show(client.get_notification(id), as_json)
        else:
            found = client.list_notifications(
                user=user,
                address=to,
                idempotency_key=idempotency_key,
                tenant=tenant,
                topic=topic,
                template=template,
                broadcast=broadcast,
            )
            columns = ["id", "created_at", "user", "template", "kind", "status", "tenant"]
            print_items(found, columns, as_json, "No notification matches.", limit)


def _request(
    template: str | None,
    user: str | None,
    to: list[str] | None,
    topics: list[str] | None,
    data: list[str] | None,
    text: str | None,
    subject: str | None,
    channels: list[str] | None,
    workflow: str | None,
) -> "Send":
    if user is None and not (to or topics):
        raise Invalid("Say who it is for, with --user ID, --to ADDRESS or --topic NAME.")
    if [template, text, workflow].count(None) != 2:
        raise Invalid("Give either a template's name or --text, or else --workflow.")
    if subject is not None and text is None:
        raise Invalid("--subject goes with --text. A template has its own subject.")
    by_channel = addresses(to or (), "--to")
    names = [name.strip() for each in channels or () for name in each.split(",")]
    return {
        "user": user,
        "to": by_channel or None,
        "topics": topics,
        "template": template,
        "workflow": workflow,
        "content": None if text is None else _literal(text, subject, names or list(by_channel)),
        "data": variables(data or (), "--data"),
        "channels": names or None,
    }


def _literal(text: str, subject: str | None, channels: list[str]) -> dict[str, dict[str, str | None]]:
    if not channels:
        raise Invalid("Say where --text goes, with --channel, like --channel sms.")
    if "email" in channels and subject is None:
        raise Invalid("An email needs a subject. Add --subject.")
    headings = {"email": {"subject": subject}, "push": {"title": subject}, "inbox": {"title": subject}}
    return {channel: {"text": text, **headings.get(channel, {})} for channel in channels}


def _attachment(path: Path) -> "shapes.Attachment":
    from mimetypes import guess_type

    from tidings.model.notifications import MAX_ATTACHMENTS

    if path.stat().st_size > MAX_ATTACHMENTS:
        raise Invalid(f"{path} is over {MAX_ATTACHMENTS // 2**20} MB. Send a link to it instead.")
    content_type, encoding = guess_type(path)
    known = content_type if content_type and not encoding else "application/octet-stream"
    return {"filename": path.name, "content_type": known, "content_base64": path.read_bytes()}


def _outcome(client: "Client", id: str) -> "NotificationView":
    deadline = time.monotonic() + WAIT_SECONDS
    while (notification := client.get_notification(id)).status == "queued":
        if time.monotonic() > deadline or any(each.status == "retrying" for each in notification.deliveries):
            say(f"It has not gone yet, and Tidings keeps trying. Follow it with `tidings status {id}`.", err=True)
            break
        time.sleep(0.1)
    return notification


def _broadcast_outcome(client: "Client", id: str, seconds: float) -> "BroadcastView":
    deadline = time.monotonic() + seconds
    while (broadcast := client.get_broadcast(id)).counts.pending or broadcast.counts.queued:
        if time.monotonic() >= deadline:
            say(f"It has not reached everyone yet. Follow it with `tidings status {id}`.", err=True)
            break
        time.sleep(0.1)
    return broadcast


def _show(notification: "NotificationView", as_json: bool) -> None:
    if as_json:
        return print_json(notification)
    fields = ("id", "status", "user", "template", "kind", "priority", "tenant", "about", "campaign", "run")
    print_fields(
        {name: getattr(notification, name) or None for name in (*fields, "broadcast", "read_at", "clicked_at")}
    )
    say("")
    columns = ["id", "channel", "to", "status", "reason", "provider", "attempts", "due_at"]
    print_items(notification.deliveries, columns, False, "")
    for each in notification.deliveries:
        if each.waiting_detail:
            say(f"{each.channel}: {plain(each.waiting_detail)}")
    say("")
    channels = {each.id: each.channel for each in notification.deliveries}
    story = [
        (each.at, channels.get(each.delivery or ""), each.event, each.provider, each.detail)
        for each in notification.timeline
    ]
    return print_table(["at", "channel", "event", "provider", "detail"], story)


def _show_prediction(prediction: "Prediction") -> None:
    where = prediction.channel if prediction.to is None else f"{prediction.channel} to {prediction.to}"
    reason = f" ({prediction.reason})" if prediction.reason else ""
    typer.secho(plain(f"{where}: {prediction.status}{reason}"), bold=True)
    due_at = prediction.due_at if prediction.status == "scheduled" else None
    facts = {"why": prediction.detail, "leaves": due_at, "segments": prediction.segments}
    for name, value in facts.items():
        if value is not None:
            say(f"  {name}: {plain(value)}")
    if prediction.content:
        print_content(prediction.content)
    say("")
