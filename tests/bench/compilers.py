"""How each compiler builds a program: plainly, with its own instrumentation, or with a profile."""

import os
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL
from typing import Optional

from .cache import CACHE, cached, locked
from .commands import PGOSCOPE, llvm_tool, run, shell_line
from .programs import WORKLOADS

os.environ["RUSTC_BOOTSTRAP"] = "1"


@dataclass
class Compiler:
    cc: str
    cxx: str
    flags: str  # beside those that pgoscope recommends
    format: str  # for pgoscope convert
    use_instrumented: str  # {} is the folder that -fprofile-generate filled
    merge_instrumented: str = ""  # a shell command, run in that folder
    generate: str = "-fprofile-generate={}"
    link_flags: str = "-Wl,--emit-relocs,--build-id"
    language: str = "c"
    version_word: str = "--version"

    def recommended(self, *profile):
        return run(PGOSCOPE, "flags", self.cc, *profile, text=True).strip()

    def compile(self, program, output, flags="", profile=()):
        tree = CACHE / "src" / program.name
        if program.source:
            program.source.unpacked(program.name)
        folder = tree / program.folder
        folder.mkdir(parents=True, exist_ok=True)
        with locked(f"{program.name}-tree"):
            for name in program.own_sources:
                shutil.copy(WORKLOADS / name, folder)
            # gcc names its counters' files after the output, so that name never changes.
            run("env", f"CC={self.cxx if program.is_cxx else self.cc}",
                f"FLAGS={self.recommended(*profile)} {self.flags} {flags} {self.link_flags}",
                "sh", "-c", f"{program.compile_command} {program.compile_words}", cwd=folder)
            os.rename(folder / "built", output)

    def inputs(self, program):
        return [run(self.cc, self.version_word), self.recommended(), self.flags,
                program.compile_words, *(WORKLOADS / name for name in program.own_sources)]

    def plain(self, program):
        return cached(program, "plain", self.inputs(program),
                      lambda output: self.compile(program, output))

    def count(self, program, output, flags, folder):
        self.compile(program, output, flags)
        for counted in Path(folder).iterdir():  # by the tools that a build makes
            counted.unlink()
        run(*program.command(output, "train"), stdout=DEVNULL)
        run("sh", "-c", self.merge_instrumented, cwd=folder)

    def instrumented(self, program):
        def make(output):
            with tempfile.TemporaryDirectory() as counts:
                self.count(program, output, self.generate.format(shell_line([counts])), counts)
                self.compile(program, output, self.use_instrumented.format(shell_line([counts])))
        inputs = [*self.inputs(program), self.use_instrumented, *program.arguments("train")]
        return cached(program, "instrumented", inputs, make)

    def context_sensitive(self, program):
        """clang's second round of instrumentation, after inlining."""
        def make(output):
            with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
                self.count(program, output, self.generate.format(first), first)
                self.count(program, output, f"{self.use_instrumented.format(first)} "
                           f"-fcs-profile-generate={second}", second)
                run("sh", "-c", f"{self.merge_instrumented} {first}/*.profdata", cwd=second)
                self.compile(program, output, self.use_instrumented.format(second))
        return cached(program, "context-sensitive", [self.instrumented(program)], make)

    def converted(self, program, recording: Path):
        binary = self.plain(program)
        return cached(program, f"profile.{self.format}", [PGOSCOPE, recording],
                      lambda output: run(PGOSCOPE, "convert", "--to", self.format, "--binary",
                                         binary, "-o", output, recording))

    def sampled(self, program, recording: Path):
        profile = self.converted(program, recording)
        inputs = [*self.inputs(program), self.recommended(profile), profile]
        return cached(program, "sampled", inputs,
                      lambda output: self.compile(program, output, profile=[profile]))


class Go(Compiler):
    def instrumented(self, program):
        """Its own CPU profile, of as many seconds as a recording has by default."""
        def profile(output):
            run("env", f"CPUPROFILE={output}", "PROFILE_SECONDS=30",
                *program.command(self.plain(program), "train"))
        own = cached(program, "own.pprof", [self.plain(program)], profile)
        return cached(program, "instrumented", [own],
                      lambda output: self.compile(program, output, f"-pgo={own}"))


@dataclass
class Bolt(Compiler):
    """Rewrites a build, by default the plain one, and compiles nothing again."""

    build: Optional[Path] = None

    OPTIONS = ("-reorder-blocks=ext-tsp -reorder-functions=cdsort -split-functions "
               "-split-all-cold -icf=1")

    def plain(self, program):
        return self.build or super().plain(program)

    def rewrite(self, program, output, *options):
        run(BOLT, self.plain(program), "-o", output, *options)

    def optimised(self, program, name, profile):
        options = [*self.OPTIONS.split(), f"-data={profile}"]
        return cached(program, name, [run(BOLT, "--version"), *options, profile],
                      lambda output: self.rewrite(program, output, *options))

    def instrumented(self, program):
        def count(output):
            with tempfile.TemporaryDirectory() as folder:
                counting = Path(folder) / "counting"
                self.rewrite(program, counting, "-instrument", f"-instrumentation-file={output}")
                run(*program.command(counting, "train"), stdout=DEVNULL)
        inputs = [self.plain(program), *program.arguments("train")]
        return self.optimised(program, "instrumented",
                              cached(program, "instrumented.fdata", inputs, count))

    def sampled(self, program, recording: Path):
        return self.optimised(program, "sampled", self.converted(program, recording))


# Release 19 cannot rewrite Lua's computed gotos.
BOLT = shutil.which("llvm-bolt-22") or llvm_tool("llvm-bolt")
CLANG = llvm_tool("clang"), llvm_tool("clang++"), "-O2"
# A build with our profile has these, and they help with either kind, so the rival gets them too.
FOR_ANY_PROFILE = "-mllvm -use-iterative-bfi-inference -mllvm -enable-ext-tsp-block-placement"
CLANG_USE = (f"-fprofile-use={{}} {FOR_ANY_PROFILE}",
             f"{llvm_tool('llvm-profdata')} merge -o default.profdata *.profraw")
GCC_FLAGS = "-O2", "gcc-use", "-fprofile-use={}"
TOOLS = Path(os.environ.get("PGOSCOPE_TOOLS", "/opt/pgoscope-tools"))
GCC_16 = TOOLS / "gcc16" / "bin"
RUSTC = shutil.which("rustc") or f"{TOOLS}/rust/bin/rustc"

COMPILERS = {
    "clang": Compiler(*CLANG, "llvm", *CLANG_USE),
    "clang-counters": Compiler(*CLANG, "llvm-use", *CLANG_USE),
    "gcc": Compiler("gcc", "g++", *GCC_FLAGS),
    "gcc-afdo": Compiler("gcc", "g++", "-O2", "gcc", "-fprofile-use={}"),
    "gcc16": Compiler(f"{GCC_16}/gcc", f"{GCC_16}/g++", *GCC_FLAGS),
    "bolt": Bolt(*CLANG, "bolt", use_instrumented=""),
    "rustc": Compiler(RUSTC, "", "-O -Ccodegen-units=1", "llvm",
                      "-Cprofile-use={}/default.profdata "
                      + FOR_ANY_PROFILE.replace("-mllvm ", "-Cllvm-args="),
                      "llvm-profdata-22 merge -o default.profdata *.profraw",
                      generate="-Cprofile-generate={}", link_flags="", language="rust"),
    "go": Go(f"{TOOLS}/go/bin/go", "", "", "pprof", "", link_flags="", language="go",
             version_word="version"),
}
