"""Writes the JSON events on which exports are measured."""

import json
import random
from datetime import UTC, datetime, timedelta
from pathlib import Path

EVENTS = 2_000_000
WORDS = ["users", "orders", "items", "carts", "sessions", "reviews"]


def write_events(path: Path) -> None:
    """Like the load generator's, but no two are the same: 200 bytes, over 2 days and 16 stacks."""
    draw, moment = random.Random(1), datetime(2014, 1, 13, tzinfo=UTC)
    with path.open("w") as file:
        for _ in range(EVENTS):
            moment += timedelta(microseconds=draw.randrange(150_000))
            optional: list[tuple[float, str, object]] = [
                (0.85, "RequestId", f"{draw.getrandbits(64):016x}"),
                (0.5, "DurationMs", round(draw.lognormvariate(3, 2), 1)),
                (0.45, "Path", f"/v2/{draw.choice(WORDS)}/{draw.randrange(100_000)}"),
                (0.45, "Status", draw.choice([200, 200, 200, 304, 404, 503])),
                (0.25, "Tags", draw.sample(WORDS, 2)),
            ]
            event = {
                "EventType": draw.choice(["INFO"] * 5 + ["DEBUG", "WARN", "ERROR"]),
                "TimeStamp": f"{moment:%Y-%m-%dT%H:%M:%S.%f}Z",
                "Properties": {
                    "StackId": f"Server{draw.randint(1, 16)}",
                    "ComponentId": draw.choice(["AggService", "Gateway", "Auth", "Search"]),
                    "ClientId": str(draw.randrange(5000)),
                    **{key: value for chance, key, value in optional if draw.random() < chance},
                },
            }
            print(json.dumps(event, separators=(",", ":")), file=file)
