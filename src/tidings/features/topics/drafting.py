"""From a request to a broadcast that is fit to store. It is drafted once, as a send to anyone would be."""

from msgspec.structs import replace

from tidings.model.addresses import parse_ids
from tidings.model.ids import BROADCASTS
from tidings.model.notifications import SendRequest
from tidings.model.problems import Invalid
from tidings.model.topics import Broadcast, Plan
from tidings.model.workflows import Run
from tidings.pipeline.accept.drafts import ANYONE, Draft, Drafter, parse_topics

_NOT_WITH_TOPICS = {
    "user": "Its subscribers get it",
    "to": "Its subscribers get it at their own addresses",
    "attachments": "Send links to them in `data`",
    "mime_base64": "Use a `template` or `content`",
}


def draft_broadcast(drafter: Drafter, request: SendRequest) -> Draft:
    for name, fix in _NOT_WITH_TOPICS.items():
        if getattr(request, name) not in (None, []):
            raise Invalid(f"`{name}` cannot go with `topics`. {fix}.")
    names, excluded = parse_topics(request.topics or (), "topics"), parse_ids(request.excluded or (), "except")
    draft = drafter.draft_for(for_one(request), ANYONE)
    made, run = replace(draft.notification, user_id=None), draft.origin and draft.origin[1]
    assert run is None or isinstance(run, Run)
    broadcast = Broadcast(
        id=0,
        tenant=made.tenant,
        topics=names,
        sends=request.workflow or request.template,
        is_workflow=run is not None,
        priority=made.priority,
        turn=0,
        created_at=made.created_at,
        plan=Plan(made, run, draft.channels, sorted({*excluded})),
    )
    return replace(draft, notification=made, user=None, origin=(BROADCASTS, broadcast))


def for_one(request: SendRequest) -> SendRequest:
    """What each subscriber gets, still without its `user`."""
    about = [*parse_topics(request.about or (), "about"), *(request.topics or ())]
    return replace(request, topics=None, excluded=None, about=about)
