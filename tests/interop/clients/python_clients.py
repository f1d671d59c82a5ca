"""The Python clients, with the arguments that support/clients.py gives them."""

import itertools
import sys
from collections.abc import Callable, Iterator

import confluent_kafka
import kafka


def lines() -> Iterator[bytes]:
    return (line.rstrip(b"\n") for line in sys.stdin.buffer)


def confluent_produce(broker: str, topic: str, codec: str) -> None:
    producer = confluent_kafka.Producer(
        {"bootstrap.servers": broker, "compression.type": codec, "enable.idempotence": True}
    )
    errors: list[object] = []
    for line in lines():
        producer.produce(topic, line, line[:8], on_delivery=lambda error, _: errors.append(error))
    if producer.flush(30) > 0 or any(errors):
        sys.exit(f"not all were delivered: {set(map(str, errors))}")


def confluent_consume(broker: str, topic: str, count: str) -> None:
    consumer = confluent_kafka.Consumer(
        {"bootstrap.servers": broker, "group.id": topic, "auto.offset.reset": "earliest"}
    )
    consumer.subscribe([topic])
    for message in consumer.consume(int(count), timeout=30):
        sys.stdout.buffer.write((message.value() or b"") + b"\n")
    consumer.close()


def confluent_transact(broker: str, topic: str) -> None:
    """Commits 100 records, aborts 70, commits 30, and leaves 5 in an open transaction."""
    producer = confluent_kafka.Producer({"bootstrap.servers": broker, "transactional.id": topic})
    producer.init_transactions(60)
    commit, abort = producer.commit_transaction, producer.abort_transaction
    for count, end in [(100, commit), (70, abort), (30, commit), (5, producer.flush)]:
        producer.begin_transaction()
        for number in range(count):
            producer.produce(topic, str(number).encode())
        producer.flush(30)
        end(30)


def kafka_python_produce(broker: str, topic: str, codec: str) -> None:
    compression = None if codec == "none" else codec
    producer = kafka.KafkaProducer(bootstrap_servers=broker, compression_type=compression)
    for sent in [producer.send(topic, line, line[:8]) for line in lines()]:
        sent.get(timeout=30)
    producer.close()


def kafka_python_consume(broker: str, topic: str, count: str) -> None:
    consumer = kafka.KafkaConsumer(topic, bootstrap_servers=broker, group_id=topic, auto_offset_reset="earliest")
    for message in itertools.islice(consumer, int(count)):
        sys.stdout.buffer.write(message.value + b"\n")
    consumer.commit()
    consumer.close()


ACTIONS: dict[tuple[str, str], Callable[..., None]] = {
    ("confluent-kafka", "produce"): confluent_produce,
    ("confluent-kafka", "consume"): confluent_consume,
    ("confluent-kafka", "transact"): confluent_transact,
    ("kafka-python", "produce"): kafka_python_produce,
    ("kafka-python", "consume"): kafka_python_consume,
}

if __name__ == "__main__":
    client, action, *arguments = sys.argv[1:]
    ACTIONS[client, action](*arguments)
