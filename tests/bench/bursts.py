"""How close probes that count in bursts come to exact counts, on a program's hottest functions."""

from bisect import bisect_right
from collections import Counter
from dataclasses import replace
from subprocess import DEVNULL

from .accuracy import Code, overlap, recorded_counts, true_counts
from .cache import cached
from .commands import PGOSCOPE, run, shell_line
from .exact import callgrind_file
from .recording import record_command, shown

PERIOD, BURST = 65536, 200
HOT_FUNCTIONS = 10
# A whole training run would take half an hour under probes. These give some 40 million hits.
SHORTENING_ARGUMENT = {"xml": "12", "lua": "0.04"}


def branches_of_hottest(code, truth, binary):
    """The conditional branches of the functions that ran most instructions, by name."""
    rows = map(str.split, run("nm", "-n", "--defined-only", binary).decode().splitlines())
    functions = [(int(at, 16), name) for at, kind, name in rows if kind in "tTwW"]
    starts = [at for at, _ in functions]

    def name_at(address):
        return functions[bisect_right(starts, address) - 1][1]
    executed = Counter()
    for at in code.addresses:
        executed[name_at(at)] += truth.instructions[at]
    hottest = {name: [] for name, _ in executed.most_common(HOT_FUNCTIONS)}
    for at in code.branches:
        hottest.get(name_at(at), []).append(at)
    return hottest


def measure(program, compiler, _settings):
    if program.name not in SHORTENING_ARGUMENT:
        return {}
    binary = compiler.plain(program)
    arguments = [*program.arguments("train"), SHORTENING_ARGUMENT[program.name]]
    program = replace(program, arguments=lambda _input_name: arguments)
    code = Code(binary)
    truth = true_counts(code, callgrind_file(program, binary))
    hottest = branches_of_hottest(code, truth, binary)
    options = ["--mode=probe", f"--period={PERIOD}", f"--burst={BURST}",
               *(f"--functions={name}" for name in hottest)]
    script = "exec " + shell_line(program.command(binary, "train"))
    profile = cached(program, "bursts.pgs", [PGOSCOPE, script, *options],
                     lambda output: run(*record_command(output, options, script), stdout=DEVNULL))
    recorded = recorded_counts(code, shown(profile, binary), binary)
    edges = [(at, to) for branches in hottest.values() for at in branches
             for to in code.branches[at]]
    return {"Edge overlap": 100 * overlap(edges, truth.edges, recorded.edges)}
