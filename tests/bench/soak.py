"""Runs the agent under process churn, and checks that its memory and open files stay flat.

As root, from the project's root: python3 -m tests.bench.soak
"""

import argparse
import contextlib
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from .commands import PGOSCOPE, ROOT, run, run_main

READINGS, PARTS = 60, 6
ALLOWED_GROWTH = {"resident KiB": 1.05, "open files": 1.1, "mappings": 1.1}


@contextlib.contextmanager
def own_cgroup():
    mounts = run("findmnt", "-n", "-t", "cgroup2", "-o", "TARGET").decode().split()
    path = Path(tempfile.mkdtemp(prefix="pgoscope-bench-", dir=mounts[0]))
    try:
        yield path
    finally:
        path.rmdir()


def churn(folder, cgroup, number):
    """A process joins, forks and runs programs; every tenth is a new file, and then deleted."""
    part = cgroup / str(number)
    part.mkdir()
    program = folder / "mix"
    if number % 10 == 0:
        program = Path(shutil.copy(program, folder / f"mix{number}"))
    try:
        run("sh", "-c", 'echo $$ > "$1/cgroup.procs"; ls / | sort | wc; "$2" 10', "-", part,
            program)
    finally:
        part.rmdir()
    if program.name != "mix":
        program.unlink()


def reading(pid):
    process = Path(f"/proc/{pid}")
    pages = int((process / "statm").read_text().split()[1])
    return {"resident KiB": pages * os.sysconf("SC_PAGESIZE") // 1024,
            "open files": len(list((process / "fd").iterdir())),
            "mappings": len((process / "maps").read_text().splitlines())}


def soak(folder, cgroup, seconds):
    run("cc", "-O1", "-D_GNU_SOURCE", "-o", folder / "mix", ROOT / "fixtures/record/mix.c")
    # A small code table reaches its cap early, so that filling it is not taken for a leak.
    command = [PGOSCOPE, "agent", "--dir", folder / "profiles", "--cgroup", cgroup, "-F", 1000,
               "--code-memory", 2, "--interval", 5, "--compact-every", 30, "--max-size", "2M",
               "--metrics", folder / "agent.prom", "--upload", "--", "true"]
    environment = {**os.environ, "PGOSCOPE_CACHE_DIR": str(folder / "cache")}
    readings, began, number = [], time.monotonic(), 0
    with subprocess.Popen([str(word) for word in command], env=environment) as agent:
        try:
            while len(readings) < READINGS and agent.poll() is None:
                churn(folder, cgroup, number := number + 1)
                time.sleep(0.3)
                if time.monotonic() - began > seconds * (len(readings) + 1) / READINGS:
                    readings.append(reading(agent.pid))
        finally:
            agent.terminate()
    if agent.returncode or len(readings) < READINGS:
        sys.exit(f"the agent ended with status {agent.returncode}")
    print(f"{number} rounds of churn in {seconds:.0f} s\n")
    return readings


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30, help="default: 30")
    seconds = parser.parse_args().minutes * 60
    with tempfile.TemporaryDirectory() as name, own_cgroup() as cgroup:
        readings = soak(Path(name), cgroup, seconds)
        metrics = (Path(name) / "agent.prom").read_text().splitlines()
    print(*(line for line in metrics if not line.startswith("#")), sep="\n")
    print(f"\n| Median in each of {PARTS} parts |{' |' * PARTS}\n|---|{'--:|' * PARTS}")
    size, grown = READINGS // PARTS, []
    for figure, allowed in ALLOWED_GROWTH.items():
        medians = [statistics.median(each[figure] for each in readings[start:start + size])
                   for start in range(0, READINGS, size)]
        print(f"| {figure} | {' | '.join(f'{median:.0f}' for median in medians)} |")
        if medians[-1] > allowed * max(medians[:2]):
            grown.append(figure)
    print(f"\nGrew: {', '.join(grown)}" if grown else "\nAll flat.")
    sys.exit(bool(grown))


if __name__ == "__main__":
    run_main(main)
