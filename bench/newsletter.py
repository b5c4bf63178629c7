"""A styled newsletter as a campaign, in HTML and in MJML, beside listmonk and BullMQ with nodemailer. They take turns.

Tidings gets it as it was written. The peers get it finished: inlined, and with a text part.
"""

from statistics import median

from bench import peers
from bench.harness import Bench
from bench.harness.listmonk import listmonk_rate
from bench.harness.mailing import Mailing, draft_campaign, measure_mails, save
from bench.harness.mails import NEWSLETTER, NEWSLETTER_IN_MJML, Mail
from bench.harness.sink import Sink, smtp_sink

MAILS = {"html": NEWSLETTER, "mjml": NEWSLETTER_IN_MJML}


async def run(bench: Bench) -> None:
    with_listmonk = ["listmonk-html", "listmonk-mjml"] if bench.listmonk else []
    names = bench.cases(["tidings-html", "tidings-mjml", "tidings-html-tls", *with_listmonk, "bullmq-html"])
    members = [(f"member{index}@example.com", f"Member {index}", f"K{index:07}") for index in range(bench.size(20_000))]
    results: dict[str, list[Mailing]] = {name: [] for name in names}
    for _ in range(bench.rounds):
        for name, so_far in results.items():
            sender, form, *tls = name.split("-")
            async with smtp_sink(bench.directory("sink"), tls=bool(tls)) as sink:
                so_far.append(await SENDERS[sender](bench, sink, MAILS[form], members))
    rates = {name: bench.report_rounds(name, [each.rate for each in runs]) for name, runs in results.items()}
    for name in (name for name in names if name.startswith("tidings")):
        bench.report(f"{name}: CPU for each", median(each.cpu for each in results[name]), "µs")
        bench.report(f"{name}: peak memory", max(each.peak_mb for each in results[name]), "MB", at_most=400)
        for peer, floor in (("listmonk", 1), ("bullmq", None)):
            if (theirs := name.replace("tidings", peer)) in rates:
                bench.report(f"{name} over {theirs}", rates[name] / rates[theirs], at_least=floor)


async def _tidings(bench: Bench, sink: Sink, mail: Mail, members: list[tuple[str, str, str]]) -> Mailing:
    async with bench.service(sink.settings, users=0, fresh=True) as tidings:
        await save(tidings, mail)
        route = await draft_campaign(tidings, "\n".join(map(",".join, [("email", "name", "code"), *members])), {})
        return await measure_mails(tidings, sink, len(members), tidings.call("POST", f"{route}/start"))


async def _listmonk(bench: Bench, sink: Sink, mail: Mail, members: list[tuple[str, str, str]]) -> Mailing:
    name, code, link = "{{ .Subscriber.Name }}", "{{ .Subscriber.Attribs.code }}", "{{ UnsubscribeURL }}"
    content = mail.rendered(user={"name": name}, code=code, unsubscribe_url=link)
    return Mailing(await listmonk_rate(bench, sink, content, members), 0, 0)


async def _bullmq(bench: Bench, sink: Sink, mail: Mail, members: list[tuple[str, str, str]]) -> Mailing:
    content = mail.rendered(user={"name": "{{ user.name }}"}, code="{{ code }}", unsubscribe_url="{{ link }}")
    return Mailing(await peers.nodemailer_rate(bench, sink, content, members), 0, 0)


SENDERS = {"tidings": _tidings, "listmonk": _listmonk, "bullmq": _bullmq}
