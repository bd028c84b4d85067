"""The sizes that go to memcpy and its kin: in buckets, at each call, and on to the compilers."""

import re
import shutil
from pathlib import Path

import pytest

from support import FIXTURES, clang, flags_for, function_named, pgoscope, run, show, tool

RUNS = 20_000_000


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    shutil.copy(FIXTURES / "sizes.c", tmp_path)
    monkeypatch.chdir(tmp_path)


def sizes_in(document, name):
    """For each call that has sizes, the share of each bucket."""
    return [{(size["from"], size.get("to")): size["count"] / sum(s["count"] for s in site["sizes"])
             for size in site["sizes"]}
            for site in function_named(document, name)["sites"] if site["sizes"]]


def profiled_flags(record, compiler, *options):
    run(compiler, "-O2", *options, *flags_for(compiler), "sizes.c", "-o", "app")
    to = "--to=llvm-use" if "clang" in Path(compiler).name else "--to=gcc-use"
    pgoscope("convert", to, "-o", "app.prof", record("./app", RUNS))
    return ["-O2", *options, *flags_for(compiler, "app.prof")]


@pytest.mark.parametrize("options", [[], ["-fno-plt"], ["-no-pie", "-Wl,-z,now"]], ids=" ".join)
def test_each_call_gets_its_own_buckets(record, options):
    run("gcc", "-O2", "-g", *options, "sizes.c", "-o", "app")
    profile = record("./app", RUNS)
    pgoscope("merge", "-o", "twice.pgs", profile, profile)
    for document in show(profile), show("twice.pgs"):
        assert sizes_in(document, "copy") == [
            pytest.approx({(8, 8): 0.75, (65, 127): 0.25}, abs=0.05)]
        assert sizes_in(document, "fill") == [{(513, None): 1}, {(9, 15): 1}]
    stored = re.findall(r" value .* other 0x(\w+)", pgoscope("show", "--schema", profile).stdout)
    assert {int(value, 16) for value in stored} == {8, 9, 65, 513}


@pytest.mark.parametrize("release", [12, 16])
def test_gcc_specialises_the_common_size_and_promotes_both_targets(record, release):
    gcc = tool("gcc", environment="gcc16") if release == 16 else tool("gcc-12")
    said = run(gcc, *profiled_flags(record, gcc), "-fopt-info-optimized", "sizes.c", "-o", "app")
    assert re.findall(r"single value (\d+) stringop", said.stderr) == ["8"]
    assert not re.search("div/mod|mod power|mod subtract", said.stderr)
    assert set(re.findall(r"Inlin\w+ (up|down)/\d+ into step", said.stderr)) == {"up", "down"}
    run("./app", 100)


def test_gcc_does_not_warn_of_a_size_that_another_caller_has(record):
    Path("sizes.c").write_text("""\
#include <stdlib.h>
#include <string.h>
char from[64], to[64], tag[8];
volatile size_t large = 32, small = 4;
void put(char *where, size_t size)
{
    if (size > 64)
        abort();
    memcpy(where, from, size);
    from[size % 64]++;
    from[size % 61] ^= where[0];
}
int main(int argc, char **argv)
{
    for (int i = 0, n = atoi(argv[1]); i < n; i++) {
        put(to, large);
        if (i % 4 == 0)
            put(tag, small);
    }
}
""")
    flags = profiled_flags(record, "gcc")
    said = run("gcc", *flags, "-Wall", "-Werror", "-fopt-info-optimized", "-c", "sizes.c").stderr
    assert "single value 32 stringop" in said


@pytest.mark.parametrize("options", [[], ["-fno-plt"]], ids=" ".join)
def test_clang_specialises_the_common_size(record, options):
    flags = profiled_flags(record, clang(), *options)
    assert " memcpy:" in Path("app.prof").read_text()
    said = run(clang(), *flags, "-Rpass=pgo-memop-opt", "sizes.c", "-o", "app").stderr
    common, total = re.search(r"optimized memcpy with count (\d+) out of (\d+)", said).groups()
    assert int(common) / int(total) == pytest.approx(0.75, abs=0.05)
    assert said.count("optimized") == 1
    # They are comments to LLVM, and counts to pgoscope.
    pgoscope("convert", "--to=llvm-use", "-o", "again.prof", "app.prof")
    lines = [re.findall(r"^#sizes.*", Path(name).read_text(), re.M)
             for name in ("app.prof", "again.prof")]
    assert len(lines[0]) == 3 and lines[0] == lines[1]
    run(clang(), "-O2", "-g", "-Werror", "-fprofile-sample-use=app.prof", "-c", "sizes.c")
