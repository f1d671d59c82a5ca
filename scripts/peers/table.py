"""Turns the rounds of scripts/peers.sh into its table, and keeps the files behind it.

Usage: table.py WORK_FOLDER OUT_FOLDER
"""

import json
import sys
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

from shapes import SHAPES

MB, MIB, LINE_RATE = 1e6, 2**20, 1.25e9
CODECS = ("gzip", "snappy", "lz4", "zstd")
Series = list[float]


@dataclass
class Row:
    name: str
    ours: Series
    unit: str
    scale: float
    # Each round is judged against its own peer, so the machine's drift cancels out.
    peer: tuple[str, Series] | None
    target: float
    is_ceiling: bool = False

    def was_measured(self) -> bool:
        return bool(self.ours) and (self.peer is None or bool(self.peer[1]))

    def render(self) -> str:
        judged, beside, target = self.ours, "", f"{number(self.target / self.scale)} {self.unit}"
        if self.peer:
            judged, target = divide(self.ours, self.peer[1]), f"{self.target:g} ×"
            beside = f"{spread(judged)} × {self.peer[0]}, {spread(self.peer[1], self.scale)}"
        is_met = median(judged) <= self.target if self.is_ceiling else median(judged) >= self.target
        cells = [self.name, f"{spread(self.ours, self.scale)} {self.unit}", beside, target]
        return "| " + " | ".join([*cells, "met" if is_met else "**missed**"]) + " |"


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}" if value >= 10 else f"{value:.2f}"


def spread(series: Series, scale: float = 1) -> str:
    middle, low, high = (number(pick(series) / scale) for pick in (median, min, max))
    return f"{middle} ({low}–{high})"


def divide(above: Series, below: Series) -> Series:
    return [a / b for a, b in zip(above, below, strict=True)]


class Rounds:
    def __init__(self, work: Path) -> None:
        self.figures: dict[str, Series] = defaultdict(list)
        for line in (work / "figures.tsv").read_text().splitlines():
            _, name, value = line.split("\t")
            self.figures[name].append(float(value))
        self.results: dict[str, list[Any]] = defaultdict(list)
        for count in range(1, max(map(len, self.figures.values())) + 1):
            for path in sorted(work.glob(f"results/{count}-*/result.json")):
                self.results[path.parent.name.partition("-")[2]].append(json.loads(path.read_text()))

    def of(self, run: str, keys: str) -> Series:
        values = self.results[run]
        for key in keys.split("."):
            values = [value[key] for value in values]
        self.figures[f"{run} {keys}"] = values
        return values

    def taken(self, run: str) -> Series:
        return self.of(run, "produce.wire_bytes_per_second")

    def read(self, run: str) -> Series:
        return self.of(run, "consume.wire_bytes_per_second")

    def per_cpu_second(self, run: str) -> Series:
        return divide(self.taken(run), self.of(run, "resources.machine.other_cores"))


def targets(rounds: Rounds) -> list[Row]:
    figure, ingest = rounds.figures, rounds.taken("ingest")
    ceiling, link = ("the probe", figure["ceiling"]), ("iperf3", figure["iperf3"])

    bare = ("BARE", figure["bare"])
    bare_requests = ("BARE", [rate / 1024 for rate in figure["bare-1KiB"]])
    both_ways = list(map(min, rounds.taken("both-ways"), rounds.read("both-ways")))

    def speed(name: str, ours: Series, target: float, peer: tuple[str, Series] | None = None) -> Row:
        return Row(name, ours, "MB/s", MB, peer, target)

    def efficiency(size: str, target: float) -> Row:
        ours, kafka = (rounds.per_cpu_second(f"{who}-{size}") for who in ("ours", "kafka"))
        return Row(
            f"taken in per server CPU-second, {size} requests",
            ours,
            "MB",
            MB,
            ("Kafka", kafka),
            target,
        )

    def requests(run: str) -> Series:
        return divide(rounds.of(run, "produce.requests"), rounds.of(run, "produce.seconds"))

    def generated(run: str) -> Series:
        return divide(
            rounds.of(run, "produce.records_per_second"),
            rounds.of(run, "resources.generator.busy_cores"),
        )

    def compressed(codec: str) -> Row:
        name, plain = f"records per producer CPU-second, {codec}", ("none", figure["our-producer"])
        return Row(name, figure[f"our-producer-{codec}"], "million", 1e6, plain, 0.9)

    def export(shape: str) -> Row:
        name, peer = f"export of {shape} JSON", ("DuckDB", figure[f"duckdb-export-{shape}"])
        return speed(name, figure[f"our-export-{shape}"], 2 if shape == "events" else 1.5, peer)

    def client(kind: str, target: float) -> Row:
        peer = (f"kafka-{kind}-perf-test", figure[f"java-{kind}"])
        return Row(f"records per {kind} CPU-second", figure[f"our-{kind}"], "million", 1e6, peer, target)

    def against_franz(kind: str, variant: str | None) -> Row:
        name, key, target = f"records per {kind} CPU-second", kind, 5 if kind == "producer" else 4
        if variant:
            name, key = f"{name}, {variant}", f"{kind}-{variant.lower()}"
            target = 8 if kind == "producer" and variant in CODECS else 1
        peer = ("franz-go", figure[f"franz-{key}"])
        return Row(name, figure[f"our-{key}"], "million", 1e6, peer, target)

    def memory(name: str, run: str, side: str, mib: float) -> Row:
        return Row(name, rounds.of(run, f"resources.{side}_peak_bytes"), "MiB", MIB, None, mib * MIB, True)

    def capped(share: float, ceiling: str) -> float:
        return min(LINE_RATE, share * median(figure[ceiling] or [LINE_RATE / share]))

    ours, kafka = (rounds.of(f"{who}-latency", "consume.latency_us.p999") for who in ("ours", "kafka"))
    default_load = [run["resources"]["generator"]["core_loads"][0] for run in rounds.results["default"]]
    parsed = rounds.of("full", "consume.payload_bytes_per_second")
    return [
        speed("storage alone: append", figure["store/append"], 0.9, ("fio", figure["fio-write"])),
        speed("storage alone: cold read", figure["store/cold-read"], 0.9, ("fio", figure["fio-read"])),
        speed("the probe", figure["ceiling"], 0.9, bare),
        speed("ingest, acks=1", ingest, 0.8, ceiling),
        speed("ingest, acks=1", ingest, 0.8, bare),
        speed("ingest, acks=all (synced)", rounds.taken("synced"), 0.9, ("acks=1", ingest)),
        speed("ingest, 1,000 partitions", rounds.taken("partitions-1000"), 0.5, ("16", ingest)),
        speed("ingest, 10,000 producers", rounds.taken("producers-10000"), 0.85, ("2,000", ingest)),
        speed("ingest, server on epoll", rounds.taken("epoll"), 0.6, ("io_uring", ingest)),
        speed("one consumer: recent data", rounds.read("recent"), 0.8, link),
        speed("one consumer: cold", rounds.read("cold"), capped(0.8, "fio-read")),
        speed("one consumer: `--parse fields`", rounds.read("fields"), 0.5, link),
        speed(
            "one consumer: `--parse full`, in payload",
            parsed,
            0.7,
            ("simd-json", figure["json/simd-json"]),
        ),
        speed("produce and consume at once, each way", both_ways, 0.55, ceiling),
        speed("produce and consume at once, each way", both_ways, 0.55, bare),
        Row("requests of 1 KiB", requests("ours-1KiB"), "thousand/s", 1e3, bare_requests, 0.75),
        speed("shaped link: ingest", figure["shaped-ingest"], 0.97, ("iperf3", figure["shaped-iperf3-in"])),
        speed("shaped link: one consumer", figure["shaped-consumer"], 0.97, ("iperf3", figure["shaped-iperf3-out"])),
        Row(
            "taken in per server CPU-second, 4KiB requests",
            rounds.per_cpu_second("ours-4KiB"),
            "MB",
            MB,
            ("epoll", rounds.per_cpu_second("epoll-4KiB")),
            1.15,
        ),
        efficiency("512KiB", 1),
        efficiency("16KiB", 2),
        efficiency("1KiB", 4),
        Row(
            "end-to-end p99.9 at half of Kafka's highest rate",
            ours,
            "ms",
            1e3,
            ("Kafka", kafka),
            0.2,
            True,
        ),
        client("producer", 5),
        client("consumer", 3),
        *(against_franz(kind, variant) for variant in (None, *CODECS, "TLS") for kind in ("producer", "consumer")),
        *map(compressed, CODECS),
        Row(
            "records per producer CPU-second, a million Zipf keys",
            generated("zipf"),
            "million",
            1e6,
            ("uniform keys", generated("uniform")),
            0.5,
        ),
        Row("the clients' core in the default run", default_load, "% busy", 0.01, None, 0.7, True),
        *map(export, SHAPES),
        memory("server memory at full speed", "ingest", "server", 256),
        memory("server memory, 10,000 partitions", "partitions-10000", "server", 1024),
        memory("generator memory, 10,000 producers", "producers-10000", "harness", 1024),
        Row("start-up after `kill -9`", figure["restart"], "ms", 1e-3, None, 1, True),
    ]


def growth(rounds: Rounds, run: str) -> str:
    def cost(run: str, sides: list[str]) -> Series:
        cores = zip(*(rounds.of(run, f"resources.{side}") for side in sides), strict=True)
        return divide([sum(each) for each in cores], rounds.taken(run))

    run, base = f"growth-{run}", "growth-base"
    both = (["machine.other_cores"], ["generator.busy_cores", "consumer.busy_cores"])
    cells = [divide(cost(run, sides), cost(base, sides)) for sides in both]
    for keys in ("resources.server_peak_bytes", "resources.harness_peak_bytes"):
        cells.append(divide(rounds.of(run, keys), rounds.of(base, keys)))
    return "| " + " | ".join([run.removeprefix("growth-"), *map(spread, cells)]) + " |"


def context(rounds: Rounds) -> list[str]:
    rows = [
        ("fio, direct writes, MB/s", rounds.figures["fio-write"], MB),
        ("fio, the same with a sync after every 32, MB/s", rounds.figures["fio-synced"], MB),
        ("fio, direct reads, MB/s", rounds.figures["fio-read"], MB),
        ("the default run: end-to-end p99, ms", rounds.of("default", "consume.latency_us.p99"), 1e3),
        ("Kafka, 512 KiB requests from 16 producers, MB/s", rounds.taken("kafka-512KiB"), MB),
        ("linerate, the same", rounds.taken("ours-512KiB"), MB),
        ("Kafka, 16 KiB requests, MB/s", rounds.taken("kafka-16KiB"), MB),
        ("linerate, the same", rounds.taken("ours-16KiB"), MB),
        ("Kafka, 1 KiB requests, MB/s", rounds.taken("kafka-1KiB"), MB),
        ("linerate, the same", rounds.taken("ours-1KiB"), MB),
        (
            "Kafka's highest rate in `latency`, million records/s",
            rounds.of("kafka-highest", "consume.records_per_second"),
            1e6,
        ),
        (
            "cores busy in the acks=1 row: server",
            rounds.of("ingest", "resources.machine.other_cores"),
            1,
        ),
        ("the same: generator", rounds.of("ingest", "resources.generator.busy_cores"), 1),
        ("the same: taken by the host", rounds.of("ingest", "resources.machine.stolen_cores"), 1),
        (
            "export from a topic, MB/s of JSON",
            rounds.of("warehouse-max", "consume.payload_bytes_per_second"),
            MB,
        ),
        *(
            (
                f"`warehouse`: {p} until queryable, ms",
                rounds.of("warehouse", f"consume.latency_us.{p}"),
                1e3,
            )
            for p in ("p50", "p99")
        ),
        ("stored at the restart, MiB", rounds.figures["stored"], MIB),
    ]
    return [f"| {name} | {spread(series, scale)} |" for name, series, scale in rows if series]


def warnings(rounds: Rounds) -> list[str]:
    runs = defaultdict(list)
    for name, results in rounds.results.items():
        codes = Counter(warning["code"] for result in results for warning in result["warnings"])
        for code, count in codes.items():
            runs[code].append(f"{name} ({count})")
    return [f"| `{code}` | {', '.join(names)} |" for code, names in sorted(runs.items())]


def main(work: Path, out: Path) -> None:
    rounds = Rounds(work)
    lines = [
        "| row | linerate | beside | target | |",
        "|---|---|---|---|---|",
        *(row.render() for row in targets(rounds) if row.was_measured()),
        "",
        "| ten times the | server CPU per byte | client CPU per byte | server memory | client memory |",
        "|---|---|---|---|---|",
        *(growth(rounds, run) for run in ("duration", "producers", "partitions") if rounds.results["growth-base"]),
        "",
        "| in the same rounds | |",
        "|---|---|",
        *context(rounds),
        "",
        "| warning | runs that drew it, and in how many rounds |",
        "|---|---|",
        *warnings(rounds),
    ]
    out.mkdir(parents=True)
    (out / "table.md").write_text("\n".join(lines) + "\n")
    rows = (
        "\t".join([name, *(f"{value:.6g}" for value in series)]) for name, series in rounds.figures.items() if series
    )
    (out / "figures.tsv").write_text("\n".join(rows) + "\n")
    for name, results in rounds.results.items():
        if not results:
            continue
        # The ledger is most of a file, and serves only while the records exist.
        middle = {**results[len(results) // 2], "ledger": None}
        (out / f"{name}.json").write_text(json.dumps(middle, separators=(",", ":")) + "\n")
    print(*lines, sep="\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
