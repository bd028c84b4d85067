"""The extra CPU time of a recorded program and its collector, and the time it stands still."""

import os
import statistics
import tempfile
from pathlib import Path

from .recording import record_command, training_loop
from .turns import side_by_side, spread, timing_core

# The shell prints its own CPU time and its parent's, which when recording is the collector.
MARK = "cat /proc/$$/stat /proc/$PPID/stat; date +%s.%N"


def seconds_at_marks(output):
    """Gives (shell and its children, parent alone) at the first mark and at the second."""
    times = [[int(ticks) / os.sysconf("SC_CLK_TCK") for ticks in line.rpartition(b")")[2]
              .split()[11:15]] for line in output.splitlines() if b")" in line]
    return [(sum(shell), sum(parent[:2])) for shell, parent in zip(times[::2], times[1::2])]


def seconds_between_marks(timing):
    return timing.elapsed(*map(float, timing.output.splitlines()[2::3]))


def stops_threads(options):
    return any(word in ("ptrace", "--mode=ptrace") for word in options)


def recorded_command(output, options, script):
    if not stops_threads(options):
        return record_command(output, options, script)
    # On a core of its own, the collector takes longest to wake, and the program waits for that.
    return ["taskset", "-c", min(os.sched_getaffinity(0)), *record_command(
        output, options, f"taskset -pc {timing_core()} $$ >/dev/null; {script}")]


def one_round(script, options, number):
    with tempfile.TemporaryDirectory() as scratch:
        plain, recorded = side_by_side({
            # Taking turns costs any parent some time. An idle one here shows how much.
            "plain": ["sh", "-c", 'sh -c "$0"; exit', script],
            "recorded": recorded_command(Path(scratch) / "overhead.pgs", options, script),
        }, first=number).values()
    (plain_start, idle_start), (plain_end, idle_end) = seconds_at_marks(plain.output)
    (start, collector_start), (end, collector_end) = seconds_at_marks(recorded.output)
    alone = (plain_end - plain_start) * (1 + plain.interrupt_seconds / plain.task_seconds)
    target = (end - start) * (1 + recorded.interrupt_seconds / recorded.task_seconds)
    collector = collector_end - collector_start - (idle_end - idle_start)
    still = (seconds_between_marks(recorded) - target) - (seconds_between_marks(plain) - alone) \
        if stops_threads(options) else 0
    steady = 100 * ((target + collector + still) / alone - 1)
    saving = max(0, recorded.task_seconds - end - collector_end)
    return (steady, steady + 100 * (collector_start + saving) / alone, 100 * collector / alone,
            100 * still / alone, collector_start, saving)


def measure(program, compiler, settings):
    binary = compiler.plain(program)
    # One run comes before the first mark, so that start-up and most lifting fall outside.
    script = "; ".join([training_loop(program, binary, 1e-6), MARK,
                        training_loop(program, binary, settings.seconds), MARK])
    options = ["--mode", "lookahead", *settings.record_options]
    steady, total, collector, still, start_up, saving = zip(*(
        one_round(script, options, number) for number in range(settings.rounds or 3)))
    return {
        "Overhead, %": spread(steady),
        "With start-up and saving, %": spread(total),
        "The collector's part, %": statistics.median(collector),
        **({"Standing still, %": statistics.median(still)} if stops_threads(options) else {}),
        "Start-up, CPU-seconds": statistics.median(start_up),
        "Saving, CPU-seconds": statistics.median(saving),
    }
