"""What scenarios are made of. bench/batches.py is a short example."""

from bench.harness.codes import Codes, idle_latencies, login_codes
from bench.harness.figures import percentile
from bench.harness.load import Batches, Throughput, flood, for_seconds, hold_back, idle_share, measure, measure_batches
from bench.harness.processes import Failure, until
from bench.harness.run import Bench
from bench.harness.service import USERS, Tidings

__all__ = [
    "USERS",
    "Batches",
    "Bench",
    "Codes",
    "Failure",
    "Throughput",
    "Tidings",
    "flood",
    "for_seconds",
    "hold_back",
    "idle_latencies",
    "idle_share",
    "login_codes",
    "measure",
    "measure_batches",
    "percentile",
    "until",
]
