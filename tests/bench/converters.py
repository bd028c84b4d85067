"""Converts the same branch-stack perf.data with pgoscope and its peers, and prints a table.

sqlite's stacks follow counts that pgoscope records. ceph-mon, which needs a cluster to run, is
there for the size of its debug information, and its stacks are random walks through its code.
"""

import argparse
import json
import pickle
import random
import shutil
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

from . import branch_walks
from .cache import CACHE, cached, progress
from .commands import PGOSCOPE, llvm_tool, run, run_main
from .compilers import COMPILERS
from .programs import PROGRAMS

LARGE = SimpleNamespace(name="ceph-mon")
# From DWARF 5, as in ceph-mon, Debian's create_llvm_prof writes an empty profile.
CLANG = replace(COMPILERS["clang"], flags=COMPILERS["clang"].flags + " -gdwarf-4")


def large_binary():
    def unpack(path):
        packages = CACHE / LARGE.name / "debs"
        packages.mkdir(exist_ok=True)
        run("apt-get", "download", "-qq", LARGE.name, f"{LARGE.name}-dbg", cwd=packages)
        tree = CACHE / LARGE.name / "tree"
        for package in packages.glob("*.deb"):
            run("dpkg-deb", "-x", package, tree)
        stripped = tree / "usr" / "bin" / LARGE.name
        notes = run(llvm_tool("llvm-readelf"), "-n", stripped).decode()
        build_id = notes.split("Build ID: ")[1].split()[0]
        # The peers want code and debug information in one file, and not compressed.
        run("eu-unstrip", "-o", path, stripped,
            tree / "usr/lib/debug/.build-id" / build_id[:2] / f"{build_id[2:]}.debug")
        run("eu-elfcompress", "-q", "-t", "none", path)
        path.chmod(0o755)
    return cached(LARGE, LARGE.name, [], unpack)


def recorded_module(program, binary):
    with tempfile.TemporaryDirectory() as folder:
        profile = Path(folder) / "recorded.pgs"
        run(PGOSCOPE, "record", "-F", "2000", "-o", profile, "--",
            *program.command(binary, "train"))
        modules = json.loads(run(PGOSCOPE, "show", "--json", profile))["modules"]
    return next(module for module in modules if module["name"] == binary.name)


def recording(program, binary, samples):
    inputs = [str(binary), Path(branch_walks.__file__)]

    def walk(path):
        code, rng = branch_walks.Code(binary), random.Random(1)
        if program is LARGE:
            code.spread(rng)
        else:
            code.follow(recorded_module(program, binary))
        path.write_bytes(pickle.dumps(code.stacks(rng)))

    stacks = pickle.loads(cached(program, "stacks", inputs, walk).read_bytes())
    return cached(program, f"{samples}.data", inputs,
                  lambda path: branch_walks.write_recording(path, binary, stacks, samples))


def converters(binary, data, output):
    ours = [PGOSCOPE, "convert", "--binary", binary, "-o", output, data, "--to"]
    return {
        "pgoscope-llvm": [*ours, "llvm"],
        "llvm-profgen": [llvm_tool("llvm-profgen"), f"--binary={binary}", f"--perfdata={data}",
                         "--format=text", f"--output={output}"],
        "create_llvm_prof": ["create_llvm_prof", f"--binary={binary}", f"--profile={data}",
                             "--format=text", f"--out={output}"],
        "pgoscope-bolt": [*ours, "bolt"],
        "perf2bolt": [llvm_tool("perf2bolt"), "-p", data, "-o", output, binary],
    }


def measure(command, output, rounds):
    """Cells for the fastest round. GNU time counts children too, and gives the largest's memory."""
    if not shutil.which(command[0]):
        return "not installed | | | "
    usage, results = output.with_name("usage"), []
    for _ in range(rounds):
        output.write_bytes(b"")
        try:
            run("time", "-f", "%e %U %S %M", "-o", usage, *command, cwd=output.parent)
        except subprocess.CalledProcessError as failure:
            progress(failure.stderr.decode(errors="replace")[-300:])
            return f"exit status {failure.returncode} | | | "
        results.append([float(figure) for figure in usage.read_text().split()])
    wall, user, system, kibibytes = min(results)
    return (f"{wall:.2f} | {user + system:.2f} | {kibibytes / 1024:.0f} | "
            f"{output.stat().st_size / 1024:.0f}")


def parse_arguments():
    names = list(converters("", "", ""))
    parser = argparse.ArgumentParser(prog="python3 -m tests.bench.converters", description=__doc__)
    parser.add_argument("--programs", nargs="+", choices=[*PROGRAMS, LARGE.name],
                        default=["sqlite", LARGE.name])
    parser.add_argument("--converters", nargs="+", choices=names, default=names)
    parser.add_argument("--samples", nargs="+", type=int, default=[100_000, 1_000_000])
    parser.add_argument("--rounds", type=int, default=1)
    return parser.parse_args()


def main():
    settings = parse_arguments()
    print("| Binary | Samples | Converter | Wall, s | CPU, s | Peak, MiB | Output, KiB |\n"
          "|---|--:|---|--:|--:|--:|--:|")
    for name in settings.programs:
        program = PROGRAMS.get(name, LARGE)
        binary = large_binary() if program is LARGE else CLANG.plain(program)
        for samples in settings.samples:
            data = recording(program, binary, samples)
            with tempfile.TemporaryDirectory() as folder:
                output = Path(folder) / "output"
                for converter in settings.converters:
                    cells = measure(converters(binary, data, output)[converter], output,
                                    settings.rounds)
                    print(f"| {name}, {binary.stat().st_size / 2**20:.1f} MiB | "
                          f"{samples:,} | {converter} | {cells} |", flush=True)


if __name__ == "__main__":
    run_main(main)
