"""Branch-probability accuracy on arm64 code, under qemu-user.

The lifter and the interpreter are the real ones, but they run in a signal handler and not in BPF,
and samples fall by the emulator's time. Only programs that are a single C file take part.
"""

import os
import re
import subprocess
import tempfile
from pathlib import Path

from .programs import WORKLOADS

ROOT = Path(__file__).resolve().parents[2]
LIBRARY = ["binary/lift/arm64/*.c", "binary/lift/*.c", "binary/insn_arm64.c", "base/err.c",
           "base/table.c", "base/vec.c", "samples/lookahead.c", "samples/trace_cost.c"]


def build(source, folder):
    for name in "start", "end":
        (folder / f"{name}.s").write_text(f".text\n.globl own_code_{name}\nown_code_{name}:\n")
    compiler = ["aarch64-linux-gnu-gcc", "-O2", "-D_GNU_SOURCE"]
    subprocess.run([*compiler, "-fno-reorder-functions", "-c", "-o", folder / "own.o", source],
                   check=True)
    library = [path for pattern in LIBRARY for path in sorted((ROOT / "convert").glob(pattern))]
    subprocess.run([*compiler, "-static", "-ffunction-sections", "-fdata-sections",
                    "-Wl,--gc-sections", *(f"-I{ROOT / path}" for path in ("", "convert", "tests")),
                    "-o", folder / "program", folder / "start.s", folder / "own.o",
                    folder / "end.s", Path(__file__).with_name("arm64_branches.c"), *library,
                    "-lm", "-pthread"], check=True)
    return folder / "program"


def branches(command, **environment):
    report = subprocess.run(["qemu-aarch64", "-cpu", "neoverse-n1", *command], check=True,
                            stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True,
                            env=os.environ | environment).stderr
    return {at: (int(total), int(taken))
            for at, total, taken in re.findall(r"^branch (\d+) (\d+) (\d+)$", report, re.M)}


def measure(program, _compiler, _settings):
    if program.source or program.is_cxx or len(program.own_sources) != 1:
        return {}
    with tempfile.TemporaryDirectory() as folder:
        binary = build(WORKLOADS / program.own_sources[0], Path(folder))
        command = program.command(binary, "train")
        truth, sampled = branches(command, EXACT="1"), branches(command)
    score = sum(total * (1 - abs(taken / total - sampled[at][1] / sampled[at][0]))
                for at, (total, taken) in truth.items() if at in sampled)
    return {"Branch-probability accuracy": 100 * score / sum(row[0] for row in truth.values())}
