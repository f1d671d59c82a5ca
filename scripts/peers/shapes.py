"""Shapes of JSON on which exports are measured, each with the columns that a user would take."""

import json
import random
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from events import WORDS, write_events

FILE_BYTES = 150_000_000
CITIES = ["Zürich", "São Paulo", "東京", "Kraków", "Reykjavík", "Austin", "Lagos", "Montréal"]


@dataclass(frozen=True)
class Field:
    name: str
    path: str
    kind: str = "string"


@dataclass(frozen=True)
class Shape:
    write: Callable[[Path], None]
    partitions: list[Field]
    columns: list[Field]


def order(draw: random.Random, time: str) -> dict[str, object]:
    """Nested, with escapes and doubles."""
    word = draw.choice(WORDS)
    return {
        "at": time,
        "request": {
            "id": f"{draw.getrandbits(96):024x}",
            "url": f'https://shop.example/{word}/{draw.randrange(10**6)}?q="{draw.choice(WORDS)}"',
            "client": {"city": draw.choice(CITIES), "at": [draw.uniform(-90, 90), draw.random()]},
        },
        "items": [
            {"sku": f"{word}-{draw.randrange(9999)}", "count": draw.randint(1, 5)} for _ in range(draw.randint(1, 3))
        ],
        "note": f'said "{word}"\n\tpath C:\\{draw.choice(WORDS)}\\{draw.randrange(999)}',
        "response": {"status": draw.choice([200, 200, 201, 404]), "seconds": draw.expovariate(9)},
    }


def reading(draw: random.Random, time: str) -> dict[str, object]:
    """Flat and wide, mostly numbers."""
    return {
        "time": time,
        "host": f"node-{draw.randrange(400)}",
        **{f"{word}_total": draw.randrange(10 ** draw.randint(1, 9)) for word in WORDS},
        **{f"{word}_p{rank}": round(draw.expovariate(0.1), 3) for word in WORDS for rank in (50, 99)},
        **{f"{word}_up": draw.random() < 0.9 for word in WORDS},
        "zone": draw.choice("abc"),
    }


def container_line(draw: random.Random, time: str) -> dict[str, object]:
    """Long strings: JSON inside JSON, and stack traces."""
    word = draw.choice(WORDS)
    frames = (
        f"\tat com.example.{draw.choice(WORDS)}.Handler.run(Handler.java:{draw.randrange(900)})"
        for _ in range(draw.choice([0, 0, 0, 6, 20]))
    )
    inner = {"msg": f"{word} {draw.getrandbits(64):x} done", "user": draw.randrange(10**7)}
    return {
        "log": "\n".join([json.dumps(inner), *frames]),
        "stream": draw.choice(["stdout", "stderr"]),
        "time": time,
        "kubernetes": {
            "pod_name": f"{word}-{draw.randrange(64):05x}",
            "namespace_name": word,
            "labels": {"app": word, "version": f"1.{draw.randrange(9)}"},
        },
    }


def writer(make: Callable[[random.Random, str], dict[str, object]]) -> Callable[[Path], None]:
    def write(path: Path) -> None:
        draw, moment, written = random.Random(1), datetime(2014, 1, 13, tzinfo=UTC), 0
        with path.open("w") as file:
            while written < FILE_BYTES:
                moment += timedelta(microseconds=draw.randrange(900_000))
                record = make(draw, f"{moment:%Y-%m-%dT%H:%M:%S.%f}Z")
                written += file.write(json.dumps(record, separators=(",", ":")) + "\n")

    return write


SHAPES = {
    "events": Shape(
        write_events,
        [Field("ts", "$.TimeStamp", "date"), Field("stackid", "$.Properties.StackId")],
        [],
    ),
    "nested": Shape(
        writer(order),
        [Field("day", "$.at", "date")],
        [
            Field("url", "$.request.url"),
            Field("status", "$.response.status", "int"),
            Field("seconds", "$.response.seconds", "double"),
        ],
    ),
    "wide": Shape(
        writer(reading),
        [Field("day", "$.time", "date"), Field("zone", "$.zone")],
        [
            Field("host", "$.host"),
            Field("orders", "$.orders_total", "int"),
            Field("slowest", "$.carts_p99", "double"),
        ],
    ),
    "long": Shape(
        writer(container_line),
        [Field("day", "$.time", "date"), Field("namespace", "$.kubernetes.namespace_name")],
        [Field("pod", "$.kubernetes.pod_name"), Field("log", "$.log")],
    ),
}
