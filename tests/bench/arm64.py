"""Branch-probability accuracy on arm64 and on x86-64, like for like.

Both have the same source, compiler, input, length of trace, and about as many traces. The arm64
side runs under qemu-user. Its lifter and interpreter are the real ones, but they run in a signal
handler and not in BPF, and its samples fall by the emulator's time.

qemu-user interrupts only where a block begins, and so never between a comparison and its branch.
Where the operands are unknown, a real CPU's samples learn the branch only there. With
PGOSCOPE_BENCH_STEP=1 samples fall on any instruction, which takes many times as long.
"""

import functools
import os
import re
import tempfile
from dataclasses import replace
from pathlib import Path
from subprocess import DEVNULL

from .accuracy import MEASURES, scores
from .cache import cached
from .commands import PGOSCOPE, ROOT, run
from .exact import callgrind_file
from .recording import run_seconds, shown

TRACE_UOPS = 2048
STEPPING = os.environ.get("PGOSCOPE_BENCH_STEP") == "1"
PERIOD_US = 32000 if STEPPING else 4000
TARGET = "aarch64-linux-gnu"
SAMPLER = Path(__file__).with_name("arm64_branches.c")
LIBRARY = ["binary/lift/arm64/*.c", "binary/lift/*.c", "binary/insn_arm64.c", "base/err.c",
           "base/table.c", "base/vec.c", "samples/lookahead.c", "samples/trace_cost.c"]


def own_code(program, compiler):
    """All of the program as one object, without libraries."""
    if "clang" in compiler.cc:
        cross = replace(compiler, flags=f"-O2 -r --target={TARGET}")
    elif compiler.cc == "gcc":
        cross = replace(compiler, cc=f"{TARGET}-gcc", cxx=f"{TARGET}-g++",
                        flags="-O2 -r -fno-reorder-functions")
    else:
        raise SystemExit(f"{compiler.cc} does not compile for arm64; choose clang or gcc")
    return cross.plain(replace(program, compile_words=program.compile_words.removesuffix(" -lm")))


@functools.cache
def sampler():
    """A folder of objects to link with a program."""
    folder = tempfile.TemporaryDirectory()
    for name in "start", "end":
        Path(folder.name, f"{name}.s").write_text(
            f".text\n.globl own_code_{name}\nown_code_{name}:\n")
    library = [path for pattern in LIBRARY for path in sorted((ROOT / "convert").glob(pattern))]
    run(f"{TARGET}-gcc", "-O1", "-D_GNU_SOURCE", f"-DBUDGET={TRACE_UOPS}",
        f"-DPERIOD_US={PERIOD_US}", "-ffunction-sections", "-fdata-sections",
        *(f"-I{ROOT / path}" for path in ("", "convert", "tests")), "-r",
        "-o", "sampler.o", SAMPLER, *library, cwd=folder.name)
    return folder


def emulate(program, code, report, *options, **environment):
    # The workaround for an erratum would move the program's code whenever the sampler changes.
    run(f"{TARGET}-g++", "-static", "-Wl,--gc-sections", "-mno-fix-cortex-a53-843419",
        "-o", "program", "start.s", code, "end.s", "sampler.o", "-pthread", cwd=sampler().name)
    run("qemu-aarch64", "-cpu", "neoverse-n1", *options,
        *program.command(Path(sampler().name, "program"), "train"), stdout=DEVNULL,
        env=os.environ | environment | {"REPORT": str(report)})


def branches(report):
    return {at: (int(total), int(taken)) for at, total, taken in
            re.findall(r"^branch (\d+) (\d+) (\d+)$", report.read_text(), re.M)}


def on_arm64(program, compiler, scratch):
    """Gives the accuracy and the number of traces."""
    code, report = own_code(program, compiler), scratch / "report"
    truth = branches(cached(program, "arm64-branches", program.command(code, "train"),
                            lambda output: emulate(program, code, output, EXACT="1")))
    emulate(program, code, report, *(["-singlestep"] if STEPPING else []))
    sampled = branches(report)
    score = sum(total * (1 - abs(taken / total - sampled[at][1] / sampled[at][0]))
                for at, (total, taken) in truth.items() if at in sampled)
    return (100 * score / sum(total for total, _ in truth.values()),
            int(re.search(r"^traces (\d+)$", report.read_text(), re.M)[1]))


def on_x86_64(program, compiler, scratch, traces):
    binary, profile = compiler.plain(program), scratch / "profile"
    command = program.command(binary, "train")

    def record(rate):
        run(PGOSCOPE, "record", "--mode", "lookahead", "--trace-length", TRACE_UOPS, "-F",
            round(rate), "-o", profile, "--", *command, stdout=DEVNULL)
        return sum(figure["value"] for figure in shown(profile, binary)["provenance"]
                   if figure["name"].startswith("end."))
    # Sampling takes time too, so the first rate is only a guess.
    rate = traces / run_seconds(program, binary)
    taken = record(rate * traces / record(rate))
    found = scores(binary, callgrind_file(program, binary), profile)
    return found[MEASURES["branch_accuracy"]], taken


def measure(program, compiler, _settings):
    with tempfile.TemporaryDirectory() as scratch:
        arm64, arm64_traces = on_arm64(program, compiler, Path(scratch))
        x86_64, x86_64_traces = on_x86_64(program, compiler, Path(scratch), arm64_traces)
    return {"arm64": arm64, "x86-64": x86_64, "Difference": arm64 - x86_64,
            "Traces on arm64": arm64_traces, "Traces on x86-64": x86_64_traces}
