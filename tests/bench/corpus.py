"""Builds fixtures/corpus, records it, builds it again, and asks the compiler what it applied.

The share applied is of the instructions that ran in the corpus's own statements. They are grouped
by machine block and inlined call, with a symboliser that is not ours. A group counts as applied if
the compiler says that the profile gave one of its lines a count; gcc's dump includes the counts
that it inferred. Go takes only calls, so there the share is of the weight of all calls.

Each construct also has two marked calls, whose odds the compiler must have learnt.
"""

import json
import os
import re
import shutil
import subprocess
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

from .commands import PGOSCOPE, ROOT, may_load_bpf, run

CORPUS = ROOT / "fixtures" / "corpus"
TOOLS = Path(os.environ.get("PGOSCOPE_TOOLS", "/opt/pgoscope-tools"))
SOURCES = {"c": ["plain.c", "elsewhere.c"], "c++": ["modern.cc", "elsewhere.c"],
           "rust": ["asynchronous.rs"], "go": ["generic.go"]}
ENVIRONMENT = {"RUSTC_BOOTSTRAP": "1", "CGO_ENABLED": "0", "GOPROXY": "off",
               "GOTOOLCHAIN": "local", "LC_ALL": "C"}
TRUE_ODDS, TOLERANCE = 15 / 16, 0.04


@dataclass(frozen=True)
class Cell:
    compiler: str  # gcc-12, clang-22, rustc or go
    language: str
    options: str = ""

    def __str__(self):
        return f"{self.compiler} {self.language} {self.options}".strip()

    def program(self):
        """None if it is not installed."""
        folder = TOOLS / self.compiler.replace("-", "") / "bin"
        own = shutil.which(self.compiler.split("-")[0], path=folder)
        return own or shutil.which(self.compiler) or shutil.which(self.compiler,
                                                                  path=TOOLS / "rust" / "bin")


@dataclass
class Verdict:
    applied: float
    odds: dict  # by construct: the share that often() got, or None
    lost: Counter  # shares, by line

    def wrong(self):
        return {construct: odds for construct, odds in self.odds.items()
                if odds is None or abs(odds - TRUE_ODDS) > TOLERANCE}


def compile_in(folder, *command):
    """Gives all that the compiler printed."""
    done = subprocess.run([str(word) for word in command], cwd=folder, capture_output=True,
                          env={**os.environ, **ENVIRONMENT}, check=True)
    return (done.stdout + done.stderr).decode(errors="replace")


def flags(cell, folder, *profile):
    return run(PGOSCOPE, "flags", cell.program(), *profile, cwd=folder, text=True,
               env={**os.environ, **ENVIRONMENT}).split()


def build(cell, folder, extra, output="rebuilt"):
    sources, options = SOURCES[cell.language], [*cell.options.split(), *extra]
    if cell.language == "go":
        return compile_in(folder, cell.program(), "build", *options, "-o", output, *sources)
    compile_in(folder, "cc", "-O2", "-fPIC", "-c", "marks.c")
    if cell.language == "rust":
        return compile_in(folder, cell.program(), "--edition=2021", "-O", "-Clink-arg=marks.o",
                          *options, *sources, "-o", output)
    messages = ""
    for source in sources:
        standard = ["-std=c++20"] if source.endswith(".cc") else []
        messages += compile_in(folder, cell.program(), "-O2", "-fopenmp", *standard, *options,
                               "-c", source)
    # Debian installs one release's OpenMP library at a time, and any of them serves.
    openmp = "-l:libomp.so.5" if cell.compiler.startswith("clang") else "-fopenmp"
    return messages + compile_in(folder, cell.program(), "-O2", *options, "marks.o",
                                 *(Path(source).with_suffix(".o") for source in sources),
                                 openmp, "-lstdc++", "-o", output)


def holds_code(file, line):
    """A lone brace has the prologue or epilogue, for which no compiler takes a count."""
    text = (CORPUS / file).read_text().splitlines() if (CORPUS / file).is_file() else []
    return 0 < line <= len(text) and bool(re.search(r"\w", text[line - 1]))


def executed(folder):
    """The instructions that ran, by the set of lines that their group has."""
    document = json.loads(run(PGOSCOPE, "show", "--json", "--module", "app", folder / "app.pgs"))
    listing = run("objdump", "-d", "--no-show-raw-insn", folder / "app", text=True)
    starts = {int(address, 16) for address in re.findall(r"^ *([0-9a-f]+):\t", listing, re.M)}
    blocks = {}
    for function in document["modules"][0]["functions"]:
        for block in function["blocks"]:
            start = int(block["address"], 16)
            if block["count"]:
                for address in starts.intersection(range(start, start + block["size"])):
                    blocks[address] = start, block["count"]
    symboliser = next(filter(shutil.which, ["llvm-symbolizer-22", "llvm-symbolizer-19"]),
                      "llvm-symbolizer")
    answers = run(symboliser, "--output-style=JSON", "-e", folder / "app", *map(hex, blocks))
    weights, lines = Counter(), defaultdict(set)
    for (start, count), answer in zip(blocks.values(), json.loads(answers)):
        inner, *outer = [(Path(frame["FileName"]).name, frame["Line"])
                         for frame in answer["Symbol"]]
        if holds_code(*inner):
            weights[start, *outer] += count
            lines[start, *outer].add(inner)
    return [(lines[group], weight) for group, weight in weights.items()]


def counts_from_gcc(folder):
    """The counts of the blocks that hold each line, right after gcc read the profile."""
    counts = Counter()
    for dump in folder.glob("*.fixup_cfg3"):
        for block in re.split(r"^;; +basic block \d+, ", dump.read_text(), flags=re.M):
            # A function without a profile keeps counts that are "estimated locally".
            if count := re.match(r"loop depth \d+, count (\d+) \((?!estimated)", block):
                body = re.sub(r".*(# DEBUG|goto <bb|;;).*", "", block.split("\n}\n")[0])
                for file, line in set(re.findall(r"\[(\w+\.\w+):(\d+):\d+", body)):
                    counts[file, int(line)] += int(count[1])
    return counts


def counts_from_llvm(messages):
    counts = Counter()
    for file, line, count in re.findall(r"(\w+\.\w+):(\d+):\d+.* Applied (\d+) samples", messages):
        counts[file, int(line)] += int(count)
    return counts


def marks(cell):
    """Each construct's name, file, and the line of its call of seldom()."""
    for file in SOURCES[cell.language]:
        for line, text in enumerate((CORPUS / file).read_text().splitlines(), 1):
            if mark := re.search(r"seldom\(.*/\* (.*) \*/", text):
                yield mark[1], file, line


def odds_of(often, seldom):
    return often / (often + seldom) if often + seldom else None


def judge_lines(cell, groups, counts):
    total, lost = sum(weight for _, weight in groups), Counter()
    for lines, weight in groups:
        if not any(counts[line] for line in lines):
            lost["%s:%d" % min(lines)] += weight / total
    odds = {}
    for name, file, line in marks(cell):
        test, seldom, often = (counts[file, line + step] for step in (-1, 0, 2))
        # LLVM reports no count for an arm that became the test's own jump, and infers it.
        if not cell.compiler.startswith("gcc"):
            often = max(often, test - seldom)
        odds[name] = odds_of(often, seldom)
    return Verdict(1 - sum(lost.values()), odds, lost)


def judge_calls(cell, messages):
    """Go prints its call graph, with each edge's percentage of the profile's weight."""
    edges = defaultdict(list)
    for caller, callee, percent in re.findall(r'^"(.*)" -> "(.*)" \[label="([\d.]+)"', messages,
                                              re.M):
        edges[caller, callee].append(float(percent) / 100)
    # A call on a line where Go finds none becomes a second edge, beside the true one.
    odds = {caller: odds_of(min(shares), min(edges.get((caller, "main.seldom"), [0])))
            for (caller, callee), shares in edges.items() if callee == "main.often" and any(shares)}
    for number in range(len(odds), len(list(marks(cell)))):
        odds[f"construct {number + 1}"] = None
    return Verdict(min(1.0, sum(map(sum, edges.values()))), odds, Counter())


def odds_by_counters(cell, folder):
    """With the format llvm-use. The inliner says how often each call that it leaves has run."""
    messages = build(cell, folder, [*flags(cell, folder, "counters"), "-Rpass-missed=inline",
                                    "-fdiagnostics-show-hotness"])
    counts = Counter()
    for file, line, count in re.findall(
            r"(\w+\.\w+):(\d+):\d+: remark: '?(?:often|seldom)\b.*hotness: (\d+)", messages):
        counts[file, int(line)] += int(count)
    return {f"{name}, by counters": odds_of(counts[file, line + 2], counts[file, line])
            for name, file, line in marks(cell)}


def ask(cell, folder):
    shutil.copytree(CORPUS, folder, dirs_exist_ok=True)
    build(cell, folder, flags(cell, folder), "app")
    mode = [] if may_load_bpf() else ["--mode=ptrace"]
    run(PGOSCOPE, "record", *mode, "-F", 4000, "-o", "app.pgs", "--", "./app", cwd=folder)
    is_clang = cell.compiler.startswith("clang")
    run(PGOSCOPE, "convert", "-o", "profile", "app.pgs", cwd=folder)
    if is_clang:
        run(PGOSCOPE, "convert", "--to=llvm-use", "-o", "counters", "app.pgs", cwd=folder)
    if cell.language == "go":
        # What -pgo gives each package. That flag would compile the standard library again too.
        use = [f"-gcflags=-pgoprofile={folder}/profile -d=pgodebug=3"]
        return judge_calls(cell, build(cell, folder, use))
    use = flags(cell, folder, "profile")
    groups = executed(folder)
    if cell.compiler.startswith("gcc"):
        build(cell, folder, [*use, "-fdump-tree-fixup_cfg3-lineno-blocks-details"])
        return judge_lines(cell, groups, counts_from_gcc(folder))
    remarks = ("-Cremark=sample-profile-impl" if cell.language == "rust"
               else "-Rpass-analysis=sample-profile")
    verdict = judge_lines(cell, groups, counts_from_llvm(build(cell, folder, [*use, remarks])))
    if is_clang and "-flto" not in cell.options:
        verdict.odds |= odds_by_counters(cell, folder)
    return verdict
