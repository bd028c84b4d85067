"""Run time with each kind of profile: trained on one input, and timed on another."""

import statistics

from .cache import progress
from .recording import recording
from .turns import relative_times

INSTRUMENTED = "Instrumented PGO"
SAMPLED = {"pgoscope": "lookahead", "pgoscope, timer mode": "timer"}


def measure(program, compiler, settings):
    plain = compiler.plain(program)
    binaries = {"-O2": plain, "-O2 again (noise)": plain,
                INSTRUMENTED: compiler.instrumented(program)}
    for name, mode in SAMPLED.items():
        binaries[name] = compiler.sampled(program, recording(program, plain, settings, mode))
    progress(f"{program.name}: timing")
    ratios = relative_times({name: program.command(binary, "eval")
                             for name, binary in binaries.items()}, settings.rounds or 9)
    del ratios["-O2"]
    return ratios


def summary(columns):
    """The columns that follow those of the programs."""
    means = {row: statistics.geometric_mean(statistics.median(column[row]) for column in columns)
             for row in columns[0]}
    full_gain = 1 / means[INSTRUMENTED] - 1
    return {
        "Geometric mean": {row: f"{mean:.3f}" for row, mean in means.items()},
        "Share of the gain": {row: f"{(1 / means[row] - 1) / full_gain:.0%}"
                              for row in SAMPLED if full_gain > 0},
    }
