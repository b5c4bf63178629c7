"""A real Apache Kafka broker on loopback, in KRaft mode, and how to tell that Kafka lanes are quiet."""

import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

from tests.support.programs import free_port, need

SASL = {"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "PLAIN", "sasl.username": "tidings"}
SASL_PASSWORD = "correct-horse-battery"

_FETCH = Path(__file__).parents[1] / "kafka" / "fetch-broker"
_JVM = ("-Xmx384m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Djava.net.preferIPv4Stack=true")
_LOGIN = "org.apache.kafka.common.security.plain.PlainLoginModule"
_SETTINGS = """
process.roles=broker,controller
node.id=1
log.dirs={directory}/data
listeners=PLAINTEXT://127.0.0.1:{port},SASL://127.0.0.1:{sasl_port},CONTROLLER://127.0.0.1:{controller_port}
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SASL:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT
listener.name.sasl.sasl.enabled.mechanisms=PLAIN
listener.name.sasl.plain.sasl.jaas.config={login} required user_tidings="{password}";
controller.listener.names=CONTROLLER
controller.quorum.voters=1@127.0.0.1:{controller_port}
auto.create.topics.enable=false
offsets.topic.num.partitions=1
offsets.topic.replication.factor=1
group.initial.rebalance.delay.ms=0
group.coordinator.append.linger.ms=0
log.cleaner.dedupe.buffer.size=2097152
log.index.size.max.bytes=65536
"""


class KafkaBroker:
    def __init__(self):
        self._java = need("java")
        need("mvn")
        self.port, self.sasl_port = free_port(), free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.url = f"kafka://{self.address}"

    def __enter__(self):
        self._jars = subprocess.run([_FETCH], stdout=subprocess.PIPE, text=True, check=True).stdout.strip()
        self.directory = Path(tempfile.mkdtemp(prefix="tidings-kafka-"))
        self._settings = self.directory / "server.properties"
        places = {"directory": self.directory, "port": self.port, "sasl_port": self.sasl_port}
        self._settings.write_text(
            _SETTINGS.format(**places, controller_port=free_port(), login=_LOGIN, password=SASL_PASSWORD)
        )
        formatting = self._run(
            "kafka.tools.StorageTool", "format", "-t", "dGlkaW5ncy10ZXN0cy0wMA", "-c", self._settings
        )
        assert formatting.wait() == 0, self.log
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self.directory)

    @property
    def log(self):
        return (self.directory / "log").read_text()

    @property
    def pid(self):
        return self._process.pid

    def start(self):
        from confluent_kafka.admin import AdminClient

        self._process = self._run("kafka.Kafka", self._settings)
        deadline = time.monotonic() + 100
        while not self._listens():
            if self._process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise RuntimeError(self.log)
            time.sleep(0.05)
        AdminClient({"bootstrap.servers": self.address, "log_level": 0}).list_topics(timeout=100)

    def stop(self):
        self._process.terminate()
        self._process.wait()

    def kill(self):
        self._process.kill()
        self._process.wait()

    def restart(self):
        self.stop()
        self.start()

    def shared_lanes(self):
        """A `[queue]` whose topics and group serve test after test. What one leaves in them is only stale hints."""
        quick = {"heartbeat.interval.ms": 50, "fetch.wait.max.ms": 20, "retry.backoff.ms": 10, "linger.ms": 0}
        return {"url": self.url, "partitions": 2, "client": quick}

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def _run(self, *arguments):
        command = [self._java, *_JVM, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", f"{self._jars}/*"]
        with (self.directory / "log").open("a") as log:
            return subprocess.Popen([*command, *arguments], cwd=self.directory, stdout=log, stderr=log)


class LaneWatcher:
    """Kafka lanes are quiet once each id that was published has reached a worker, or has none to go to."""

    def __init__(self):
        self._publishers = set()  # Those of stopped nodes too.
        self.broker_is_away = False

    def are_quiet(self, services):
        lanes = [service.runtime.lanes for service in services if service.runtime.settings.queue.url]
        self._publishers |= {each.publisher for each in lanes}
        if self.broker_is_away:
            return True
        if any(each.publisher.unconfirmed for each in lanes):
            return False
        readers = [each.reader for each in lanes if each.reader]
        ends = [end for publisher in self._publishers for end in publisher.ends.copy().items()]
        return all(_has_arrived(partition, end, readers) for partition, end in ends)


def _has_arrived(partition, end, readers):
    readers = [reader for reader in readers if partition.topic in reader.lanes]
    return not readers or any(partition in each.paused or each.positions.get(partition, 0) >= end for each in readers)
