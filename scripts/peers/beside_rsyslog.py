"""Measures `ship` beside rsyslog (imfile to omkafka) on the same file and broker, and while it idles.

Usage: beside_rsyslog.py LINERATE LOG_FILE    (a release build; it writes about 1.3 GB)

scripts/install-interop.sh must have run.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[2] / "tests/interop"))
from support.programs import Words, await_port, eventually, free_address, rsyslog_words, running

LINERATE, SAMPLE = sys.argv[1:]
LINES, ROUNDS, IDLE_FILES, IDLE_SECONDS = 1_000_000, 3, 1000, 10


def usage(process: subprocess.Popen[bytes]) -> tuple[float, float]:
    """Its CPU seconds, and its peak memory in MiB."""
    fields = Path(f"/proc/{process.pid}/stat").read_text().rsplit(")", 1)[1].split()
    peak = next(line for line in Path(f"/proc/{process.pid}/status").read_text().splitlines() if line.startswith("VmHWM"))
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK"), int(peak.split()[1]) / 1024


def end_offset(address: str, topic: str) -> int:
    time.sleep(0.2)
    said = subprocess.run(["kcat", "-Q", "-b", address, "-t", f"{topic}:0:-1"], capture_output=True, text=True, check=False).stdout
    return int(said.split()[-1]) if said else 0


def cost(words: Words, address: str, topic: str, lines: int) -> tuple[float, float]:
    subprocess.run(["kcat", "-P", "-b", address, "-t", topic], input=b"made\n", check=True)
    with running(words) as process:
        eventually(f"{topic} has all lines", lambda: end_offset(address, topic) > lines)
        return usage(process)


def main(work: Path, address: str) -> None:
    sample, ratios = Path(SAMPLE).read_bytes(), []
    copies = LINES // sample.count(b"\n")
    (work / "a.log").write_bytes(sample * copies)
    lines, ship = copies * sample.count(b"\n"), [LINERATE, "ship", "--brokers", address, "--follow"]
    for number in range(ROUNDS):
        (folder := work / str(number)).mkdir()
        ours = cost([*ship, "--input", f"ours-{number}={work}/a.log", "--state", f"{folder}/state"], address, f"ours-{number}", lines)
        configuration = f"""module(load="imfile") module(load="omkafka") template(name="line" type="string" string="%msg%")
            input(type="imfile" file="{work}/a.log" tag="a")
            action(type="omkafka" broker="{address}" topic="theirs-{number}" template="line" confParam=["queue.buffering.max.messages=2000000"])"""
        theirs = cost(rsyslog_words(folder, configuration), address, f"theirs-{number}", lines)
        ratios.append(theirs[0] / ours[0])
        print(f"lines per CPU-second and peak MiB: ship {lines / ours[0]:,.0f} and {ours[1]:.0f}, rsyslog {lines / theirs[0]:,.0f} and {theirs[1]:.0f}")
    print(f"ship moves {statistics.median(ratios):.1f} times as many ({min(ratios):.1f} to {max(ratios):.1f})")

    for number in range(IDLE_FILES):
        (work / f"idle-{number}.log").write_text(f"line {number}\n")
    with running([*ship, "--input", f"idle={work}/idle-*.log", "--state", f"{work}/state"]) as process:
        # A file counts as active for 10 s after it was written.
        time.sleep(12)
        before = usage(process)[0]
        time.sleep(IDLE_SECONDS)
        seconds, peak = usage(process)
    print(f"with {IDLE_FILES} idle files it takes {(seconds - before) / IDLE_SECONDS:.1%} of a core, and {peak:.0f} MiB")


if __name__ == "__main__":
    broker = free_address()
    serve = [LINERATE, "serve", "--listen", broker, "--retention", "1GiB"]
    with tempfile.TemporaryDirectory() as temporary, running([*serve, "--data-dir", f"{temporary}/data"]):
        await_port(broker)
        main(Path(temporary), broker)
