"""How close a recording is to exact counts, on the main executable.

The benchmark asks `pgoscope compare`. The rest of this file works out the same measures with none
of pgoscope's code, for x86-64, so that tests can check `compare` and the probes against it.
"""

import json
import re
from bisect import bisect_left
from collections import Counter

from .commands import PGOSCOPE, run
from .exact import Counts, callgrind_file, read_callgrind
from .recording import recording

MEASURES = {
    "edge_overlap": "Edge overlap",
    "block_overlap": "Block overlap",
    "instruction_overlap": "Instruction overlap",
    "target_overlap": "Call-target overlap",
    "branch_accuracy": "Branch-probability accuracy",
}
INSTRUCTION = re.compile(r"^ *([0-9a-f]+):\t(?:notrack |bnd )?(\S+) *(\S*)", re.MULTILINE)


class Code:
    """Instructions, block starts and conditional branches, by objdump and not by pgoscope."""

    def __init__(self, binary):
        listing = run("objdump", "-d", "--no-show-raw-insn", "-j", ".text", binary).decode()
        rows = [(int(at, 16), name, operand) for at, name, operand in INSTRUCTION.findall(listing)]
        self.addresses = [row[0] for row in rows]
        self.repeats = {at for at, name, _ in rows if name.startswith("rep")}
        self.block_starts = {int(at, 16) for at in re.findall(r"^([0-9a-f]+) <", listing, re.M)}
        self.branches = {}  # from an address to its target and the next address
        for (at, name, operand), following in zip(rows, self.addresses[1:]):
            if name.startswith(("j", "ret")):
                self.block_starts.add(following)
            if name.startswith("j") and not operand.startswith("*"):
                self.block_starts.add(int(operand, 16))
                if not name.startswith("jmp"):
                    self.branches[at] = int(operand, 16), following


def true_counts(code, path):
    counts = read_callgrind(path)
    taken = Counter()
    for (source, target), count in counts.edges.items():
        taken[source] += count
        if source != target:
            code.block_starts.add(target)  # those of jump tables are new
    for at in code.repeats:  # callgrind counts each repetition
        counts.instructions[at] -= counts.edges[at, at]
    for at, (target, following) in code.branches.items():
        counts.edges[at, target] = taken[at]
        counts.edges[at, following] = counts.instructions[at] - taken[at]
    return counts


def recorded_counts(code, document, binary):
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", binary).decode())[1]
    counts = Counts()
    for module in document["modules"]:
        for function in module["functions"] if module["build_id"] == build_id else []:
            for block in function["blocks"]:
                start = int(block["address"], 16)
                first, last = (bisect_left(code.addresses, at)
                               for at in (start, start + block["size"]))
                for at in code.addresses[first:last]:
                    counts.instructions[at] += block["count"]
            for edge in function["edges"]:
                counts.edges[int(edge["from"], 16), int(edge["to"], 16)] += edge["count"]
    return counts


def overlap(keys, one, other):
    totals = [sum(counts[key] for key in keys) or 1 for counts in (one, other)]
    return sum(min(one[key] / totals[0], other[key] / totals[1]) for key in keys)


def branch_accuracy(code, truth, recorded):
    score = executions = 0
    for at, (target, following) in code.branches.items():
        (true_taken, true_total), (taken, total) = (
            (edges[at, target], edges[at, target] + edges[at, following])
            for edges in (truth, recorded))
        executions += true_total
        if true_total and total:
            score += true_total * (1 - abs(true_taken / true_total - taken / total))
    return score / executions


def compare(code, truth, recorded):
    edges = [(at, to) for at, ends in code.branches.items() for to in ends]
    blocks = code.block_starts.intersection(code.addresses)
    return {
        "Edge overlap": overlap(edges, truth.edges, recorded.edges),
        "Block overlap": overlap(blocks, truth.instructions, recorded.instructions),
        "Instruction overlap": overlap(code.addresses, truth.instructions, recorded.instructions),
        "Branch-probability accuracy": branch_accuracy(code, truth.edges, recorded.edges),
    }


def scores(binary, truth, recorded):
    result = json.loads(run(PGOSCOPE, "compare", "--json", "--binary", binary, truth, recorded))
    if result["space"] != "native":
        raise SystemExit(f"{truth} and {recorded} were not taken for profiles of one build")
    return {title: float(result[key]) for key, title in MEASURES.items() if key in result}


def measure(program, compiler, settings):
    binary = compiler.plain(program)
    return scores(binary, callgrind_file(program, binary), recording(program, binary, settings))
