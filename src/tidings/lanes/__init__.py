"""How a worker learns what to claim next: from the store's own table, or from ids that Kafka carries."""

from collections.abc import Collection
from importlib.util import find_spec

from tidings.config import ConfigError, Settings
from tidings.lanes.base import Lanes, Stage
from tidings.lanes.table import TableLanes
from tidings.model.deliveries import Lane
from tidings.model.statuses import PRIORITIES

__all__ = ["Lanes", "Stage", "TableLanes", "build_lanes", "check_kafka"]


def build_lanes(settings: Settings, pools: Collection[tuple[str, str]]) -> Lanes:
    """`pools` are the configured pairs of channel and platform. Nothing connects before `Lanes.running`."""
    if settings.queue.url is None:
        return TableLanes()
    check_kafka(settings)
    from tidings.lanes.kafka.lanes import KafkaLanes

    return KafkaLanes(settings.queue, [Lane(*pool, priority) for pool in pools for priority in PRIORITIES])


def check_kafka(settings: Settings) -> None:
    """All that can be known of the Kafka settings without a broker."""
    used = {name: each for name, each in (("queue", settings.queue), ("requests", settings.requests)) if each.url}
    if used and find_spec("confluent_kafka") is None:
        raise ConfigError('Kafka needs an extra: pip install "tidings[kafka]".')
    for name, section in used.items():
        from tidings.lanes.kafka.cluster import check

        check(section, name)
