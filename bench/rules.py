"""What preferences, quiet hours and a cap cost, when none of them stops a message."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from bench.harness import Bench, measure_batches

ZONE = "Europe/Lisbon"
CAP = {"kinds": {"orders": {"cap": {"limit": 1000, "per": "day"}}}}
PREFERENCES = [
    {"kind": "orders", "channel": "email", "enabled": True},
    {"kind": "marketing", "channel": "*", "enabled": False},
]


async def run(bench: Bench) -> None:
    count, now = bench.size(100_000), datetime.now(ZoneInfo(ZONE))
    quiet = {"start": f"{now + timedelta(hours=8):%H:%M}", "end": f"{now + timedelta(hours=16):%H:%M}"}
    plain, ruled = [], []
    for _ in range(bench.rounds):
        async with bench.service(fresh=True) as tidings:
            plain.append((await measure_batches(tidings, count)).rate)
        async with bench.service(CAP, users=0, fresh=True) as tidings:
            await tidings.add_users(timezone=ZONE, quiet_hours=quiet, preferences=PREFERENCES)
            ruled.append((await measure_batches(tidings, count)).rate)
    without = bench.report_rounds("without rules", plain)
    bench.report("ratio", bench.report_rounds("with rules", ruled) / without, at_least=0.8)
