#!/usr/bin/env python3
"""A consumer application on librdkafka, with a known speed and optional faults.

Usage: application.py BROKER TOPIC GROUP MEMBERS MILLISECONDS_A_RECORD [stuck|restarting] [PROPERTY=VALUE...]

With `stuck`, the first member stops after its 200th record and stays in the group. With
`restarting`, it leaves and joins again every two seconds. Application.java does the same in Java.
On SIGTERM, the members leave the group.
"""

import signal
import sys
import threading
import time

from confluent_kafka import Consumer

STUCK_AFTER = 200
LIFE_SECONDS = 2.0
ENDING = threading.Event()


def member(topic: str, properties: dict[str, str], seconds_each: float, fault: str) -> None:
    handled, busy_until = 0, 0.0
    while not ENDING.is_set():
        consumer, began = Consumer(properties), time.monotonic()
        consumer.subscribe([topic])
        while not ENDING.is_set() and (fault != "restarting" or time.monotonic() < began + LIFE_SECONDS):
            if consumer.poll(0.1) is None:
                continue
            handled += 1
            if fault == "stuck" and handled == STUCK_AFTER:
                ENDING.wait()
            # A sleep that ends late is made up for, so that the speed is exact.
            busy_until = max(busy_until, time.monotonic() - 0.02) + seconds_each
            time.sleep(max(0.0, busy_until - time.monotonic()))
        consumer.close()


def main() -> None:
    broker, topic, group, members, milliseconds, *others = sys.argv[1:]
    fault = next((word for word in others if "=" not in word), "")
    properties = {
        "bootstrap.servers": broker,
        "group.id": group,
        "auto.offset.reset": "earliest",
        "auto.commit.interval.ms": "500",
    }
    properties |= dict(word.split("=", 1) for word in others if "=" in word)
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    for number in range(int(members)):
        own = properties | {"client.id": f"{group}-{number}"}
        threading.Thread(target=member, args=(topic, own, float(milliseconds) / 1000, "" if number else fault)).start()
    signal.sigwait([signal.SIGTERM])
    ENDING.set()


if __name__ == "__main__":
    main()
