"""Debian's redis-server under load on loopback, with and without the agent, in alternating rounds.

As root, from the project's root: python3 -m tests.bench.service
"""

import argparse
import contextlib
import csv
import os
import shlex
import socket
import subprocess
import tempfile
import time
from pathlib import Path

from .commands import PGOSCOPE, run, run_main
from .turns import spread

SETTLING_SECONDS = 0.7


@contextlib.contextmanager
def running(command, announcement):
    with subprocess.Popen([str(word) for word in command], text=True, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT) as process:
        try:
            said = []
            while not said or announcement not in said[-1]:
                said.append(process.stdout.readline())
                if not said[-1]:
                    raise SystemExit(f"{command[0]} did not start:\n{''.join(said)}")
            yield process
        finally:
            process.terminate()
            process.communicate()


def load(port, requests):
    """Requests a second, and the 99th percentile of latency in ms, over SET and GET."""
    text = run("taskset", "-c", min(os.sched_getaffinity(0)), "redis-benchmark", "-h", "127.0.0.1",
               "-p", port, "-t", "set,get", "-r", 100000, "-c", 50, "-P", 8, "-n", requests,
               "--csv").decode()
    rows = list(csv.DictReader(text.splitlines()))
    return (len(rows) / sum(1 / float(row["rps"]) for row in rows),
            sum(float(row["p99_latency_ms"]) for row in rows) / len(rows))


def measure(server, port, profiles, settings):
    def requests_for(seconds):
        return max(1000, int(rate * seconds / 2))

    def under(*prefix):
        with running(prefix, "sampling in") if prefix else contextlib.nullcontext():
            load(port, requests_for(SETTLING_SECONDS))
            return load(port, requests_for(settings.seconds))

    rate, _ = load(port, 200000)
    agent = (PGOSCOPE, "agent", "--dir", profiles, "-p", server.pid, "--no-binary-cache",
             "--metrics", profiles.with_suffix(".prom"), *settings.agent_options)
    rounds = []
    for number in range(settings.rounds):
        results = {prefix: under(*prefix) for prefix in ([(), agent], [agent, ()])[number % 2]}
        rounds.append((results[()], results[agent]))
    return rounds


def report(rounds):
    print("| Median (range) | Alone | With the agent | Change in each round, % |")
    print("|---|--:|--:|--:|")
    for index, (title, digits) in enumerate([("Requests a second", 0), ("99th percentile, ms", 3)]):
        alone, sampled = ([each[side][index] for each in rounds] for side in (0, 1))
        change = [100 * (after / before - 1) for before, after in zip(alone, sampled)]
        print(f"| {title} | {spread(alone, digits)} | {spread(sampled, digits)} | "
              f"{spread(change)} |")


def convert(binary, profiles):
    """BOLT needs only the binary. LLVM needs the debug package, redis-tools-dbgsym."""
    print()
    for kind in "bolt", "llvm":
        output = profiles.with_suffix(f".{kind}")
        done = subprocess.run([PGOSCOPE, "convert", "--to", kind, "--binary", binary, "-o", output,
                               profiles], capture_output=True, text=True)
        print(f"{kind}: not converted:\n{done.stderr}" if done.returncode else
              f"{kind}: {len(output.read_text().splitlines())} lines")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=20, help="default: 20")
    parser.add_argument("--seconds", type=float, default=2, help="of each load (default: 2)")
    parser.add_argument("--agent-options", type=shlex.split, default=[], metavar="OPTIONS")
    settings = parser.parse_args()
    with socket.create_server(("127.0.0.1", 0)) as placeholder:
        port = placeholder.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder, running(
            ["taskset", "-c", max(os.sched_getaffinity(0)), "redis-server", "--bind", "127.0.0.1",
             "--port", port, "--save", "", "--dir", folder], "Ready to accept") as server:
        profiles, began = Path(folder) / "profiles", time.monotonic()
        report(measure(server, port, profiles, settings))
        print(f"\n{settings.rounds} rounds in {time.monotonic() - began:.0f} s. The last agent:")
        for line in profiles.with_suffix(".prom").read_text().splitlines():
            if line.startswith(("pgoscope_overhead_ratio", "pgoscope_samples", "pgoscope_dropped")):
                print(line)
        convert(os.readlink(f"/proc/{server.pid}/exe"), profiles)


if __name__ == "__main__":
    run_main(main)
