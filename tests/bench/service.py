"""Debian's redis-server, saturated on loopback, with and without the agent.

Three like servers take short turns on one core, in random order, so the turns of a round meet the
same drift of the machine. One is alone, one is sampled, and one is a control whose true change is
zero. Each plays each part for a third of the time, which cancels any difference between them.

As root, from the project's root: python3 -m tests.bench.service
"""

import argparse
import contextlib
import math
import os
import random
import shlex
import socket
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from .commands import PGOSCOPE, run, run_main

PARTS = "alone", "control", "sampled"
TRIMMED_SHARE = 0.1  # at each end: rounds in which the machine stalled
FILLING_MS = 500
LEAST_BUSY_SHARE = 0.85
RESAMPLINGS, BLOCK_ROUNDS = 1000, 10


class Turn(NamedTuple):
    rate: float
    p99_seconds: float
    request_seconds: float  # of the server's CPU time
    server_seconds: float
    seconds: float


@contextlib.contextmanager
def running(core, command, announcement=None):
    words = [str(word) for word in ("taskset", "-c", core, *command)]
    with subprocess.Popen(words, text=True, bufsize=1, stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        try:
            said = []
            while announcement and not (said and announcement in said[-1]):
                said.append(process.stdout.readline())
                if not said[-1]:
                    raise SystemExit(f"{command[0]} did not start:\n{''.join(said)}")
            yield process
        finally:
            process.terminate()
            process.communicate()


def cpu_seconds(pid):
    """Of its main thread, and of the children that it has waited for."""
    children = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[13:15]
    return (int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9 +
            sum(map(int, children)) / os.sysconf("SC_CLK_TCK"))


class Service:
    """A server, and the load that is connected to it."""

    def __init__(self, folder, load_core, server_core, cleanup):
        with socket.create_server(("127.0.0.1", 0)) as placeholder:
            port = placeholder.getsockname()[1]
        self.pid = cleanup.enter_context(running(server_core, [
            "redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", folder],
            "Ready to accept")).pid
        self.load = cleanup.enter_context(running(load_core, [folder / "load", port]))
        self.take_turn(FILLING_MS)

    def take_turn(self, milliseconds):
        used, began = cpu_seconds(self.pid), time.monotonic()
        print(milliseconds, file=self.load.stdin)
        answer = self.load.stdout.readline()
        try:
            rate, p99_seconds, requests = map(float, answer.split())
        except ValueError:
            raise SystemExit(f"the load failed: {answer}") from None
        used = cpu_seconds(self.pid) - used
        return Turn(rate, p99_seconds, used / requests, used, time.monotonic() - began)


def take_rounds(cast, settings):
    rounds, deadline = [], time.monotonic() + settings.seconds / len(PARTS)
    while time.monotonic() < deadline or len(rounds) < 2 * BLOCK_ROUNDS:
        rounds.append({part: cast[part].take_turn(settings.turn)
                       for part in random.sample(PARTS, len(PARTS))})
    return rounds


def trimmed_mean(values):
    cut = int(len(values) * TRIMMED_SHARE)
    return statistics.fmean(sorted(values)[cut:len(values) - cut])


def resampled(values):
    """Neighbouring rounds are alike, so they are drawn in blocks."""
    blocks = [values[start:start + BLOCK_ROUNDS] for start in range(0, len(values), BLOCK_ROUNDS)]
    return [value for block in random.choices(blocks, k=len(blocks)) for value in block]


def change(acts, part, figure):
    """In percent, with a bootstrapped 95% interval. An act is the rounds of one cast."""
    logs = [[math.log(getattr(each[part], figure) / getattr(each["alone"], figure))
             for each in rounds] for rounds in acts]

    def percent(draw):
        return 100 * math.expm1(statistics.fmean(trimmed_mean(draw(act)) for act in logs))

    low, *_, high = statistics.quantiles([percent(resampled) for _ in range(RESAMPLINGS)], n=40)
    return f"{percent(list):+.2f} ({low:+.2f} to {high:+.2f})"


def report(acts, agent_seconds):
    rounds = [each for act in acts for each in act]
    print("| | Alone, median | Change with the agent, % (95% interval) | Change in the control |")
    print("|---|--:|--:|--:|")
    for title, figure, scale in [("Thousand requests a second", "rate", 1e-3),
                                 ("99th percentile of latency, ms", "p99_seconds", 1e3),
                                 ("The server's CPU time a request, us", "request_seconds", 1e6)]:
        alone = statistics.median(getattr(each["alone"], figure) for each in rounds)
        print(f"| {title} | {alone * scale:.2f} | {change(acts, 'sampled', figure)} | "
              f"{change(acts, 'control', figure)} |")
    busy = sum(each["sampled"].server_seconds for each in rounds)
    offered = sum(each["sampled"].seconds for each in rounds)
    print(f"\n{len(rounds)} rounds. The server was busy for {busy / offered:.0%} of its turns.")
    if busy < LEAST_BUSY_SHARE * offered:
        print("That is too little for throughput to show a cost. Is the machine quiet?")
    print(f"On the load's core, the agent and its writer took {agent_seconds / busy:.2%} of the "
          "server's CPU time.")


def convert(server, profiles):
    """BOLT needs only the binary. LLVM needs the debug package: redis-tools-dbgsym, libc6-dbg."""
    mapped = Path(f"/proc/{server.pid}/maps").read_text().split()
    program = os.readlink(f"/proc/{server.pid}/exe")
    libc = next(path for path in mapped if path.endswith("/libc.so.6"))
    print()
    for binary, kind in (program, "bolt"), (program, "llvm"), (libc, "llvm"):
        output = profiles.with_suffix(f".{kind}")
        done = subprocess.run([PGOSCOPE, "convert", "--to", kind, "--binary", binary, "-o", output,
                               profiles], capture_output=True, text=True)
        print(f"{binary} for {kind}:", f"not converted:\n{done.stderr}" if done.returncode else
              f"{len(output.read_text().splitlines())} lines")


def measure(folder, settings, cleanup):
    load_core, *others = sorted(os.sched_getaffinity(0))
    if not others:
        raise SystemExit("the server and the load need a core each")
    os.sched_setaffinity(0, {load_core})
    run("cc", "-O2", "-o", folder / "load", Path(__file__).with_name("service_load.c"))
    services = [Service(folder, load_core, others[-1], cleanup) for _ in PARTS]
    acts, agent_seconds = [], 0
    for shift in range(len(PARTS)):
        cast = dict(zip(PARTS, services[shift:] + services[:shift]))
        with running(load_core, [
                PGOSCOPE, "agent", "--mode", "lookahead", "--dir", folder / "profiles", "-p",
                cast["sampled"].pid, "--no-binary-cache", "--metrics", folder / "agent.prom",
                *settings.agent_options], "sampling in") as agent:
            cast["sampled"].take_turn(1000 * settings.warm_up)
            agent_seconds -= cpu_seconds(agent.pid)
            acts.append(take_rounds(cast, settings))
            agent_seconds += cpu_seconds(agent.pid)
    report(acts, agent_seconds)
    print("\nThe last agent, with its start:")
    for line in (folder / "agent.prom").read_text().splitlines():
        if line.startswith(("pgoscope_overhead", "pgoscope_sample", "pgoscope_dropped")):
            print(line)
    convert(services[0], folder / "profiles")


def main():
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seconds", type=float, default=210, help="of rounds (default: 210)")
    parser.add_argument("--turn", type=float, default=30, help="in milliseconds (default: 30)")
    parser.add_argument("--warm-up", type=float, default=5,
                        help="seconds of sampling before an agent is measured (default: 5)")
    parser.add_argument("--agent-options", type=shlex.split, default=[], metavar="OPTIONS",
                        help="such as '--overhead 10', to see a cost that is surely there")
    settings = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as cleanup:
        measure(Path(folder), settings, cleanup)


if __name__ == "__main__":
    run_main(main)
