"""Samples the SDK's C# compiler, and judges the profile against the runtime's instrumentation.

Run it in tests/ as: python3 -m bench.dotnet [overlap] [time]
"""

import argparse
import json
import os
import re
import tempfile
from collections import Counter
from pathlib import Path

from e2e.dotnet_text import TYPES, parse

from .commands import PGOSCOPE, ROOT, run, run_main
from .turns import relative_times, spread

SDK = Path(os.environ.get("PGOSCOPE_TOOLS", "/opt/pgoscope-tools")) / "dotnet" / "lib" / "dotnet"
# Precompiled code has neither counters nor IL maps, so every run compiles all of its methods.
COMMON = {"SYSTEM_GLOBALIZATION_INVARIANT": 1, "ReadyToRun": 0}
INSTRUMENT = {"WritePGOData": 1, "TieredPGO_InstrumentOnlyHotCode": 0, "TC_CallCounting": 0,
              "TC_OnStackReplacement": 0}
# Hot methods are the hottest that together make this share of the instrumented edge counts.
HOT_PERCENT = 90


def newest(pattern):
    found = sorted(SDK.glob(pattern))
    if not found:
        raise FileNotFoundError(0, "", SDK / pattern)
    return found[-1]


def with_settings(**settings):
    return ["env", *(f"DOTNET_{name}={value}" for name, value in {**COMMON, **settings}.items())]


def compilation(folder, copies):
    """The command that compiles that many copies of the fixtures, each in its own namespace."""
    sources = folder / f"sources{copies}"
    sources.mkdir(exist_ok=True)
    for fixture in (ROOT / "fixtures" / "dotnet" / f"{name}.cs" for name in ("Shapes", "Corners")):
        for number in range(copies):
            (sources / f"{fixture.stem}{number}.cs").write_text(
                fixture.read_text().replace("namespace Demo", f"namespace Demo{number}"))
    references = newest("packs/Microsoft.NETCore.App.Ref/*/ref/*")
    return [SDK / "dotnet", newest("sdk/*/Roslyn/bincore/csc.dll"), "-nologo", "-optimize",
            "-parallel-", "-target:library", f"-recurse:{sources}/*.cs",
            *(f"-r:{references}/System.{name}.dll"
              for name in ("Runtime", "Console", "Collections"))]


def make_profiles(folder, settings):
    command = [*compilation(folder, settings.copies), f"-out:{folder}/trained.dll"]
    if not (folder / "instrumented.txt").exists():
        run(*with_settings(**INSTRUMENT, PGODataPath=folder / "instrumented.txt"), *command)
    if not (folder / "sampled.pgs").exists():
        run(*with_settings(), PGOSCOPE, "record", "-F", settings.frequency,
            "--code-memory", 128, "-o", folder / "sampled.pgs", "--", *command)
    run(PGOSCOPE, "convert", "--to", "dotnet", "-o", folder / "sampled.txt", folder / "sampled.pgs")


def histograms(path):
    """By method name, hashes and offset. Class names lose their assemblies' versions."""
    return {(method.name, method.hashes, element.offset):
            Counter(re.sub(r", (Version|Culture|PublicKeyToken)=[^,\]]*", "", name)
                    for name in element.values if name != "NULL")
            for method in parse(path.read_text(encoding="utf-8")) for element in method.elements
            if element.kind == TYPES}


def hot_methods(functions):
    hot, total = [], 0
    for function in sorted(functions, key=lambda each: -each["share"].get("a", 0)):
        if total >= HOT_PERCENT:
            break
        hot.append(function)
        total += function["share"].get("a", 0)
    return hot


def print_overlap(folder):
    comparison = json.loads(run(PGOSCOPE, "compare", "--json", "--assembly",
                                newest("sdk/*/Roslyn/bincore"), "--assembly",
                                newest("shared/Microsoft.NETCore.App/*"),
                                folder / "instrumented.txt", folder / "sampled.txt"))
    hot = hot_methods(comparison["functions"])
    branching = [each for each in hot if "edge_overlap" in each]
    # The runtime's histograms do not tell how hot a call is, so its method's heat stands in.
    # They also favour the latest calls, whereas ours cover the whole run.
    names = {each["name"] for each in hot}
    ours = {site[1:]: tallies for site, tallies in histograms(folder / "sampled.txt").items()}
    theirs = {site[1:]: tallies for site, tallies in histograms(folder / "instrumented.txt").items()
              if site[0] in names and tallies.total() >= 32}
    both = [site for site in theirs if ours.get(site)]
    same = sum(theirs[site][ours[site].most_common(1)[0][0]] == max(theirs[site].values())
               for site in both)
    rows = {
        "Hot methods": len(hot),
        "Edge overlap within a hot method, weighted mean, %":
            sum(each["edge_overlap"] * each["share"]["a"] for each in branching)
            / sum(each["share"]["a"] for each in branching),
        "Hot methods with no samples": sum(not each["share"].get("b") for each in hot),
        "Edge overlap of the whole program, %": comparison["edge_overlap"],
        "Branch-probability accuracy, %": comparison["branch_accuracy"],
        "Full histograms in hot methods, casts included": len(theirs),
        "Of those, sampled": len(both),
        "Of those, with the same top class, %": 100 * same / len(both),
        "Type overlap within such a site, mean, %": 100 / len(both) * sum(
            min(tally / theirs[site].total(), ours[site][name] / ours[site].total())
            for site in both for name, tally in theirs[site].items()),
    }
    print("| Against instrumentation | |\n|---|--:|")
    for title, value in rows.items():
        print(f"| {title} | {round(value, 1)} |")


def print_times(folder, settings):
    command = compilation(folder, 2 * settings.copies)
    # The compiler fails to start on the runtime's own file. A weight has pgoscope rewrite it.
    run(PGOSCOPE, "merge", "-o", folder / "rewritten.pgs",
        f"--weighted-input=2,{folder}/instrumented.txt")
    run(PGOSCOPE, "convert", "--to", "dotnet", "-o", folder / "rewritten.txt",
        folder / "rewritten.pgs")
    profiles = {"no profile": {},
                "sampled": {"ReadPGOData": 1, "PGODataPath": folder / "sampled.txt"},
                "instrumented": {"ReadPGOData": 1, "PGODataPath": folder / "rewritten.txt"}}
    ratios = relative_times(
        {name: [*with_settings(TieredPGO=0, **reading), *command, f"-out:{folder}/{number}.dll"]
         for number, (name, reading) in enumerate(profiles.items())}, settings.rounds)
    print("\n| Profile | CPU time over none, median (range) |\n|---|--:|")
    for name, values in ratios.items():
        print(f"| {name} | {spread(values)} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="overlap, time, or by default both")
    parser.add_argument("--copies", type=int, default=500, help="of the sources to train on")
    parser.add_argument("--frequency", type=int, default=2000)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--keep", type=Path, help="a folder in which profiles are kept and reused")
    settings = parser.parse_args()
    parts = set(settings.parts or ("overlap", "time"))
    if not parts <= {"overlap", "time"}:
        parser.error("the parts are overlap and time")
    with tempfile.TemporaryDirectory() as temporary:
        folder = (settings.keep or Path(temporary)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        make_profiles(folder, settings)
        if "overlap" in parts:
            print_overlap(folder)
        if "time" in parts:
            print_times(folder, settings)


if __name__ == "__main__":
    run_main(main)
