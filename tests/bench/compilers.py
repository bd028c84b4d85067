"""How each compiler builds a program: plainly, with its own instrumentation, or with a profile."""

import os
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL

from .cache import CACHE, cached, locked
from .commands import PGOSCOPE, llvm_tool, run, shell_line
from .programs import WORKLOADS


@dataclass
class Compiler:
    cc: str
    cxx: str
    flags: str
    format: str  # for pgoscope convert
    use_sampled: str  # {} is the converted profile
    use_instrumented: str  # {} is the folder that -fprofile-generate filled
    merge_instrumented: str = ""  # a shell command, run in that folder

    def compile(self, program, output, flags=""):
        tree = CACHE / "src" / program.name
        if program.source:
            program.source.unpacked(program.name)
        folder = tree / program.folder
        folder.mkdir(parents=True, exist_ok=True)
        with locked(f"{program.name}-tree"):
            for name in program.own_sources:
                shutil.copy(WORKLOADS / name, folder)
            # gcc names its counters' files after the output, so that name never changes.
            run("sh", "-c", f"{self.cxx if program.is_cxx else self.cc} {self.flags} {flags} "
                f"{program.compile_words} -Wl,--emit-relocs,--build-id -o built", cwd=folder)
            os.rename(folder / "built", output)

    def inputs(self, program):
        return [run(self.cc, "--version"), self.flags, program.compile_words,
                *(WORKLOADS / name for name in program.own_sources)]

    def plain(self, program):
        return cached(program, "plain", self.inputs(program),
                      lambda output: self.compile(program, output))

    def instrumented(self, program):
        def make(output):
            with tempfile.TemporaryDirectory() as counts:
                self.compile(program, output, shell_line([f"-fprofile-generate={counts}"]))
                run(*program.command(output, "train"), stdout=DEVNULL)
                run("sh", "-c", self.merge_instrumented, cwd=counts)
                self.compile(program, output, self.use_instrumented.format(shell_line([counts])))
        inputs = [*self.inputs(program), self.use_instrumented, *program.arguments("train")]
        return cached(program, "instrumented", inputs, make)

    def sampled(self, program, recording: Path):
        binary = self.plain(program)
        profile = cached(program, f"profile.{self.format}", [PGOSCOPE, recording],
                         lambda output: run(PGOSCOPE, "convert", "--to", self.format, "--binary",
                                            binary, "-o", output, recording))
        flags = self.use_sampled.format(shell_line([profile]))
        return cached(program, "sampled", [*self.inputs(program), self.use_sampled, profile],
                      lambda output: self.compile(program, output, flags))


COMPILERS = {
    "clang": Compiler(llvm_tool("clang"), llvm_tool("clang++"), "-O2 -g -fdebug-info-for-profiling",
                      "llvm", "-fprofile-sample-use={} -fsample-profile-use-profi",
                      "-fprofile-use={}",
                      f"{llvm_tool('llvm-profdata')} merge -o default.profdata *.profraw"),
    "gcc": Compiler("gcc", "g++", "-O2 -g", "gcc", "-fauto-profile={}", "-fprofile-use={}"),
}
