"""Mistakes in the Kafka settings stop start-up, and are named."""

import re
import sys

import pytest

from tidings.config import ConfigError, parse_settings
from tidings.model.problems import Problem
from tidings.service import check

URL = "kafka://127.0.0.1:9092"  # Checking connects to nothing.


@pytest.mark.parametrize(
    ("document", "named"),
    [
        ({"queue": {"url": "127.0.0.1:9092"}}, "kafka://broker1:9092"),
        ({"queue": {"url": URL, "partitions": 0}}, "queue.partitions"),
        ({"queue": {"url": URL, "prefix": "a b"}}, "queue.prefix"),
        ({"queue": {"url": URL, "client": {"sasl.usernam": "x"}}}, "sasl.usernam"),
        ({"queue": {"url": URL, "client": {"group": {"id": "x"}}}}, "Remove `group.id` from `queue.client`"),
        ({"queue": {"url": URL, "client": {"group.protocol": "consumer", "session.timeout.ms": 9000}}}, "session.time"),
        ({"queue": {"url": URL, "client": {"max.poll.interval.ms": 1000}}}, "max.poll.interval.ms"),
        ({"queue": {"url": URL, "client": {"linger.ms": 20_000}}}, "linger.ms"),
        ({"requests": {"url": URL, "topics": ["a"], "rejects": "a"}}, "`rejects`"),
    ],
)
def test_a_mistake_is_named(tmp_path, document, named):
    with pytest.raises((ConfigError, Problem), match=re.escape(named)):
        check(parse_settings(document, tmp_path))


def test_the_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "confluent_kafka", None)
    with pytest.raises(ConfigError, match=re.escape('pip install "tidings[kafka]"')):
        check(parse_settings({"queue": {"url": URL}}, tmp_path))
