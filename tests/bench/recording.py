"""Recordings of a program's training input, repeated to fill a given CPU time."""

import json
import math

from .cache import cached
from .commands import PGOSCOPE, may_load_bpf, run, shell_line
from .turns import side_by_side


def run_seconds(program, binary):
    command = program.command(binary, "train")

    def time_one_run(path):
        path.write_text(str(side_by_side({"once": command})["once"].task_seconds))
    return float(cached(program, "seconds", command, time_one_run).read_text())


def training_loop(program, binary, seconds):
    """A shell loop that takes about this many CPU-seconds."""
    return (f"for run in $(seq {math.ceil(seconds / run_seconds(program, binary))}); do "
            f"{shell_line(program.command(binary, 'train'))} >/dev/null || exit; done")


def record_command(output, options, script):
    if not may_load_bpf():
        raise SystemExit("recording needs root, or CAP_BPF and CAP_PERFMON: use sudo make bench")
    return [PGOSCOPE, "record", "-o", output, *options, "--", "sh", "-c", script]


def recording(program, binary, settings, mode="lookahead"):
    loop = training_loop(program, binary, settings.seconds)
    options = ["--mode", mode, *(settings.record_options if mode == "lookahead" else [])]
    return cached(program, f"{mode}.pgs", [PGOSCOPE, loop, *options],
                  lambda output: run(*record_command(output, options, loop)))


def shown(profile, binary):
    return json.loads(run(PGOSCOPE, "show", "--json", "--binary", binary, profile))
