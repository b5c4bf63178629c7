import json
import re
import subprocess

from tests.operating.support import DEPLOY, scrape
from tests.receipts.support import report
from tests.reliability.support import listen
from tests.support.gateway import HANG
from tests.support.programs import need
from tidings.model.time import HOUR, to_text
from tidings.service import Duties

MAIL = {"email": {"subject": "s", "text": "t"}}


async def settled(node):
    await node.world.settle()
    return await scrape(node)


async def test_what_is_accepted_and_how_it_ends_is_counted_once(tidings):
    for _ in range(2):
        await tidings.text("x" * 200, idempotency_key="k")
    await tidings.text("code", kind="login")
    await tidings.send(user="ada", content={"push": {"text": "no device"}})
    metric = await settled(tidings)
    assert metric("notifications_accepted_total", priority="default") == 2
    assert metric("notifications_accepted_total", priority="transactional") == 1
    assert metric("deliveries_finished_total", channel="sms", status="sent") == 2
    assert metric("deliveries_finished_total", channel="push", status="skipped", reason="no_address") == 1
    assert metric("sms_segments_total", provider="main") == 3


async def test_services_in_one_process_count_apart(world, tidings):
    other = await world.start(Duties(roles=["api"]))
    await tidings.text("one")
    assert [(await settled(node))("notifications_accepted_total") for node in (tidings, other)] == [1, 0]


async def test_latency_counts_a_wait_and_a_slow_call_but_not_a_schedule(world, tidings, gateway):
    await tidings.text("tomorrow", kind="marketing", send_at=to_text(world.clock.now() + HOUR))
    await world.advance("1h")
    await tidings.post("/v1/lanes/sms/default/pause")
    await tidings.text("slow")
    await world.advance("4s")
    gateway.answer = HANG
    await tidings.post("/v1/lanes/sms/default/resume")
    await world.advance("2s")
    gateway.release()
    metric = await settled(tidings)
    assert metric("delivery_latency_seconds_bucket", priority="bulk", le="0.01") == 1
    assert [metric("delivery_latency_seconds_bucket", priority="default", le=le) for le in ("5.0", "10.0")] == [0, 1]
    assert metric("delivery_latency_seconds_sum", priority="default") in (5.999, 6)
    assert (metric("provider_latency_seconds_count", provider="main"), metric("provider_latency_seconds_sum")) == (2, 2)


async def test_a_backlog_shows_as_depth_and_age(world, tidings):
    await tidings.post("/v1/lanes/sms/default/pause")
    await tidings.send_batch([{"user": "ada", "content": {"sms": {"text": "t"}}}] * 3)
    await world.advance("90s")
    metric, lane = await scrape(tidings), {"channel": "sms", "priority": "default"}
    assert [metric(f"lane_{name}", **lane) for name in ("depth", "oldest_age_seconds", "paused")] == [3, 90, 1]


async def test_a_missing_scheduler_shows(world):
    node = await world.start(Duties(roles=["api"]))
    await node.add_user()
    await node.text("later", send_at=to_text(world.clock.now() + HOUR))
    await world.advance("61m")
    assert (await scrape(node))("scheduler_lag_seconds", priority="default") == 60


async def test_a_failing_provider_shows_as_errors_a_breaker_and_dead_letters(world, gateway):
    node = await world.start(channels={"email": {"retry": []}}, providers={"main": {"breaker": {"failures": 2}}})
    gateway.answer = 500
    for name in "ab":
        await node.send(to={"email": f"{name}@example.com"}, content=MAIL)
    metric = await settled(node)
    assert metric("provider_calls_total", provider="main", outcome="temporary") == 2
    assert metric("provider_breaker_open", provider="main") == 1
    assert metric("dead_letters") == metric("deliveries_finished_total", status="dead") == 2


async def test_bounces_and_complaints_are_counted_once_each(tidings, gateway):
    for name in "ab":
        await tidings.send(to={"email": f"{name}@example.com"}, content=MAIL)
    await tidings.world.settle()
    for event, taken in zip(("bounced", "complained"), gateway.taken, strict=True):
        for _ in range(2):
            await report(tidings, event, id=taken["id"])
    metric = await scrape(tidings)
    assert [metric("receipts_total", event=event) for event in ("bounced", "complained")] == [1, 1]
    assert metric("delivery_latency_seconds_count") == 2


async def test_no_label_grows_with_traffic(tidings):
    before = await settled(tidings)
    await tidings.send_batch({"to": {"email": f"{number}@example.com"}, "content": MAIL} for number in range(20))
    after = await settled(tidings)
    assert [each[:2] for each in after.samples] == [each[:2] for each in before.samples]
    assert all(each.name.startswith("tidings_") for each in after.samples)


async def test_promtool_accepts_the_metrics(tidings):
    subprocess.run([need("promtool"), "check", "metrics"], input=(await scrape(tidings)).text, text=True, check=True)


def test_the_alert_rules_are_valid_and_fire_when_they_should():
    subprocess.run([need("promtool"), "check", "rules", DEPLOY / "prometheus/alerts.yml"], check=True)
    subprocess.run([need("promtool"), "test", "rules", DEPLOY / "prometheus/alerts.test.yml"], check=True)


def dashboard_queries():
    panels = json.loads((DEPLOY / "grafana/dashboard.json").read_text())["panels"]
    return [target["expr"] for panel in panels for target in panel["targets"]]


def test_the_dashboards_queries_parse(tmp_path):
    rules = [
        {"record": f"q{n}", "expr": q.replace("$__rate_interval", "5m")} for n, q in enumerate(dashboard_queries())
    ]
    (tmp_path / "rules.yml").write_text(json.dumps({"groups": [{"name": "dashboard", "rules": rules}]}))
    subprocess.run([need("promtool"), "check", "rules", tmp_path / "rules.yml"], check=True)


async def test_the_dashboard_the_rules_and_the_manual_name_real_metrics_and_labels(world):
    _, webhooks = await listen(world, "*")
    metric = await scrape(await world.start(webhooks=webhooks))
    manual = (DEPLOY.parent / "docs/operating.md").read_text()
    text = "\n".join([*dashboard_queries(), (DEPLOY / "prometheus/alerts.yml").read_text(), manual])
    names = {each.name for each in metric.samples}
    names |= {name.removesuffix("_bucket") for name in names}
    assert set(re.findall(r"\btidings_\w+", text)) - names == set()
    for name, selector in re.findall(r"\btidings_(\w+)\{(.*?)\}", text):
        metric(name, **dict(re.findall(r'(\w+)="(.*?)"', selector)))
    own = {each.name for each in metric.samples if not re.search("_process_|_(bucket|count|sum)$", each.name)}
    assert [name for name in own if name not in manual] == []
