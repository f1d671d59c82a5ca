"""Six outside Kafka clients behind the same two functions, and Kafka's command-line tools."""

import subprocess
import sys
from pathlib import Path

from support.programs import INSTALLED, Words, output_of

SOURCES = Path(__file__).parents[1] / "clients"
JARS = f"{INSTALLED}/jars/*"
CLIENTS = ["kcat", "java", "confluent-kafka", "kafka-python", "franz-go", "sarama"]
CODECS = ["gzip", "snappy", "lz4", "zstd"]
TIMEOUT_SECONDS = 90


def java(main_class: str, *arguments: str | Path, text: str = "") -> str:
    words = ["java", "-XX:TieredStopAtLevel=1", "-cp", JARS, main_class, *arguments]
    return output_of(words, text, timeout=TIMEOUT_SECONDS)


def tool(name: str, brokers: str, line: str, text: str = "") -> str:
    return java(f"org.apache.kafka.tools.{name}", "--bootstrap-server", brokers, *line.split(), text=text)


def program_of(client: str) -> Words:
    """It takes `produce BROKERS TOPIC CODEC` or `consume BROKERS TOPIC COUNT`."""
    if client in ("confluent-kafka", "kafka-python"):
        return [sys.executable, SOURCES / "python_clients.py", client]
    return [INSTALLED / "go-clients", client]


def produce(client: str, brokers: str, topic: str, codec: str, lines: list[str]) -> None:
    text = "".join(f"{line}\n" for line in lines)
    if client == "java":
        tool("ConsoleProducer", brokers, f"--topic {topic} --compression-codec {codec}", text)
    elif client == "kcat":
        output_of(
            ["kcat", "-P", "-b", brokers, "-t", topic, "-X", f"compression.codec={codec}"],
            text,
            timeout=TIMEOUT_SECONDS,
        )
    else:
        output_of([*program_of(client), "produce", brokers, topic, codec], text, timeout=TIMEOUT_SECONDS)


def consume(client: str, brokers: str, topic: str, count: int) -> list[bytes]:
    """Reads `count` records in a group that is named after the topic. Returns the lines that the client printed."""
    if client == "java":
        words = ["java", "-XX:TieredStopAtLevel=1", "-cp", JARS, "org.apache.kafka.tools.consumer.ConsoleConsumer"]
        words += f"--bootstrap-server {brokers} --topic {topic} --group {topic} --from-beginning --max-messages {count}".split()
    elif client == "kcat":
        words = f"kcat -G {topic} -b {brokers} -c {count} -q -X auto.offset.reset=earliest {topic}".split()
    else:
        words = [*program_of(client), "consume", brokers, topic, str(count)]
    return subprocess.check_output(words, timeout=TIMEOUT_SECONDS).split(b"\n")[:-1]


def transact(brokers: str, topic: str) -> None:
    """Commits 130 records, aborts 70, and leaves 5 in an open transaction."""
    output_of([*program_of("confluent-kafka"), "transact", brokers, topic], timeout=TIMEOUT_SECONDS)


def read_topic(brokers: str, topic: str, *flags: str) -> bytes:
    """All that kcat reads from it, with a line's end after each record."""
    words = ["kcat", "-C", "-b", brokers, "-t", topic, "-e", "-q", "-X", "check.crcs=true", *flags]
    return subprocess.check_output(words, timeout=60)
