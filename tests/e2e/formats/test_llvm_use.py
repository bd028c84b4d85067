"""Sampled counts through clang's -fprofile-use, against clang 19 and 22."""

import os
import re
import shutil
from pathlib import Path

import pytest

from support import FIXTURES, flags_for, pgoscope, run, tool

SOURCES = ["lines.c", "other.c"]
RELEASES = ["clang-19", "clang-22"]


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    for name in SOURCES:
        shutil.copy(FIXTURES / "lines" / name, tmp_path)
    (tmp_path / "scratch").mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", str(tmp_path / "scratch"))


def profiled_flags(record, compiler):
    run(compiler, "-O2", *flags_for(compiler), *SOURCES, "-o", "app")
    pgoscope("convert", "--to=llvm-use", "-o", "app.prof", record("./app", 20_000_000))
    return ["-O2", *flags_for(compiler, "app.prof")]


def module_of(compiler, flags, source="lines.c", **options):
    done = run(compiler, *flags, "-S", "-emit-llvm", "-o-", source, **options)
    assert done.stderr == ""
    return done.stdout


def kind_of(module):
    return re.search(r'"ProfileFormat", !"(\w+)"', module)[1]


def shares_in(module, name):
    """The percentage of the rarer arm of each branch."""
    body = re.search(rf"^define [^\n]*@{name}\(.*?^}}", module, re.M | re.S)[0]
    weights = [re.search(rf'\n!{number} = !{{!"branch_weights", i32 (\d+), i32 (\d+)}}', module)
               for number in re.findall(r" br .*!prof !(\d+)", body)]
    return [100 * min(pair) / sum(pair) for pair in ([*map(int, w.groups())] for w in weights if w)]


@pytest.mark.parametrize("release", RELEASES)
def test_ratios_and_targets_reach_clang_also_after_an_edit(record, release):
    compiler = tool(release)
    flags = profiled_flags(record, compiler)
    text = Path("lines.c").read_text()
    for edited in text, text.replace("\tif (x % 10", "\t/* two\n\t   lines */\n\tif (x % 10"):
        Path("lines.c").write_text(edited)
        module = module_of(compiler, flags)
        assert kind_of(module) == "InstrProf"
        for true_share in 10, 25, 20:  # the second is a promoted call, the last inlined code
            assert pytest.approx(true_share, abs=3) in shares_in(module, "step")


@pytest.mark.parametrize("release", RELEASES)
def test_every_kind_of_command_works_and_leaves_nothing(record, release):
    compiler = tool(release)
    flags = [*profiled_flags(record, compiler), "-Wall", "-Wno-unknown-pragmas", "-Werror"]
    before = set(os.listdir())
    for options in [], ["-O0"], ["-Os", "-g0"], ["-fno-discard-value-names"], flags:
        assert run(compiler, *flags, *options, "-c", *SOURCES).stderr == ""
        assert run(compiler, *flags, *options, "lines.o", "other.o", "-o", "app").stderr == ""
        run("./app")
    assert "scramble" in run(compiler, *flags, "-E", "other.c").stdout
    assert "twice:" in run(compiler, *flags, "-xc", "-S", "-o-", "-",
                           input="int twice(int x) { return 2 * x; }").stdout
    builds = {run(compiler, *flags, "-S", "-o-", "lines.c").stdout for _ in range(2)}
    assert len(builds) == 1 and ".text.hot" in builds.pop()
    assert set(os.listdir()) - before == {"lines.o", "other.o"} and not os.listdir("scratch")


def test_what_cannot_take_counters_keeps_the_samples(record):
    compiler = tool("clang-19")
    flags = profiled_flags(record, compiler)
    assert kind_of(module_of(compiler, [*flags, "-flto=thin"])) == "SampleProfile"
    older = pgoscope("flags", tool("clang-14"), "app.prof")
    assert "only the sample profile" in older.stderr
    assert kind_of(module_of(tool("clang-14"), ["-O2", *older.stdout.split()])) == "SampleProfile"
    pgoscope("convert", "--to=llvm", "-o", "plain.prof", "app.prof")
    assert not any("plugin" in word.partition("=")[0] for word in flags_for(compiler, "plain.prof"))


def test_odd_commands_and_sources_get_counters_too(record):
    compiler = tool("clang-19")
    flags = profiled_flags(record, compiler)
    many = [f"-I/no/such/folder/of/some/length/{number:020}" for number in range(3000)]
    assert kind_of(module_of(compiler, [*flags, *many])) == "InstrProf"
    Path("jump.c").write_text(
        'int f(void) { asm goto("/* label %%odd */" : : : : out); return 0; out: return 1; }\n')
    assert kind_of(module_of(compiler, flags, "jump.c")) == "InstrProf"
    done = run(compiler, *flags, "-c", "lines.c", env={**os.environ, "TMPDIR": "/no/such/folder"})
    assert "lines.c got only the sample profile" in done.stderr


def test_what_no_sample_saw_is_not_cold(record):
    compiler = tool("clang-19")
    flags = profiled_flags(record, compiler)
    Path("idle.c").write_text("volatile int sink;\nvoid idle(int x) { if (x) sink = 1; }\n")
    module = module_of(compiler, flags, "idle.c")
    assert kind_of(module) == "InstrProf" and not re.search("cold|function_entry_count", module)


def test_errors_are_the_compilers_own_and_said_once(record):
    compiler = tool("clang-19")
    flags = profiled_flags(record, compiler)
    Path("bad.c").write_text("int f(void) { return nothing; }\n")
    said = run(compiler, *flags, "-c", "bad.c", status=1).stderr
    assert said.count("error: ") == 1 and "pgoscope" not in said
