"""The benchmark's programs. Each prints the same for every correct build."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Optional

from .cache import CACHE, cached
from .commands import run
from .debian import Source

WORKLOADS = Path(__file__).resolve().parent / "workloads"
POSTGRES = Path("/usr/lib/postgresql/15/bin")


@dataclass
class Program:
    name: str
    source: Optional[Source]  # None if own_sources is all of it
    compile_words: str  # expanded by the shell, in the source tree, after `compile_command`
    arguments: Callable[[str], list]  # for the input "train" or "eval"
    own_sources: tuple = ()  # copied into the source tree from workloads/
    is_cxx: bool = False
    language: str = "c"  # C++ counts as C here
    folder: str = "."  # where in the source tree to compile
    compile_command: str = "$CC $FLAGS -o built"  # it must leave the program as "built"
    launcher: Callable[[str], list] = lambda input_name: []  # the words before the program

    def command(self, binary, input_name, under=()):
        return [*self.launcher(input_name), *under, binary, *self.arguments(input_name)]


def zstd_arguments(input_name):
    script = WORKLOADS / "corpus.awk"

    def generate(path):
        path.write_bytes(run("awk", "-v", f"input={input_name}", "-v", "lines=400000",
                             "-f", script))
    corpus = cached(PROGRAMS["zstd"], f"{input_name}.txt", [script], generate)
    return ["-q", "-c", "-7", corpus, corpus]


def shader_arguments(input_name):
    """The compiler's own tests are split between the inputs."""
    files = sorted(str(file) for stage in ("vert", "frag", "comp")
                   for file in CACHE.glob(f"src/glslang/Test/spv.*.{stage}"))
    return files[input_name == "eval"::2]


def postgres_launcher(input_name):
    def make_cluster(path):
        as_user = ["unshare", "--map-user=1", "--map-group=1"]
        run(*as_user, POSTGRES / "initdb", "--no-sync", "--no-locale", "-U", "bench", path)
        with tempfile.TemporaryDirectory() as sockets:
            server = [*as_user, POSTGRES / "pg_ctl", "-D", path, "-l", f"{sockets}/log"]
            run(*server, "-o", f"-k {sockets} -h ''", "start")
            try:
                run(POSTGRES / "pgbench", "-h", sockets, "-U", "bench", "-i", "postgres")
            finally:
                run(*server, "stop")
    cluster = cached(PROGRAMS["postgres"], "cluster", [], make_cluster)
    return [WORKLOADS / "postgres.sh", str(cluster), input_name]  # the cache would read a Path


PROGRAMS = {program.name: program for program in [
    Program("lua",
            Source("lua5.4", "lua5.4_5.4.4.orig.tar.gz",
                   "164c7849653b80ae67bec4b7473b884bf5cc8d2dca05653475ec2ed27b9ebf61"),
            # Fixed seeds make hash order and sort pivots repeatable.
            "-DLUA_USE_POSIX '-Dluai_makeseed(L)=0' '-Dl_randomizePivot()=0' "
            "$(LC_ALL=C ls l*.c | grep -vx luac.c) -lm",
            lambda input_name: [WORKLOADS / "work.lua", input_name], folder="src"),
    Program("sqlite",
            Source("sqlite3", "sqlite3_3.40.1.orig.tar.xz",
                   "aaa776260ab4dc976db34aa7891819484c8676b5b2783123ebc6301e2ca5d655",
                   prepare="sh configure && make sqlite3.c shell.c"),
            "-w -DSQLITE_THREADSAFE=0 -DSQLITE_OMIT_LOAD_EXTENSION -DSQLITE_TEMP_STORE=3 "
            "sqlite3.c shell.c -lm",
            lambda input_name: ["-batch", "-bail", "-init", WORKLOADS / f"{input_name}.sql",
                                ":memory:"]),
    Program("zstd",
            Source("libzstd", "libzstd_1.5.4+dfsg2.orig.tar.xz",
                   "8cf4bbb65e77ec348d052c8d6230eba66d435bddf64c8b5be2fcb16880c19953"),
            "-DZSTD_DISABLE_ASM -DZSTD_NOBENCH -DZSTD_NODICT -DZSTD_NOTRACE lib/common/*.c "
            "lib/compress/*.c lib/decompress/*.c programs/zstdcli.c programs/fileio.c "
            "programs/fileio_asyncio.c programs/util.c programs/timefn.c",
            zstd_arguments),
    Program("xml",
            Source("tinyxml2", "tinyxml2_9.0.0+dfsg.orig.tar.xz",
                   "96510f47a5db537f70dff3e83dd71fd2180cbba4aa76c589a549467e7f34bc9b"),
            "tinyxml2.cpp xmlwork.cpp",
            lambda input_name: [input_name], own_sources=("xmlwork.cpp",), is_cxx=True),
    Program("duktape",
            Source("duktape", "duktape_2.7.0.orig.tar.xz",
                   "90f8d2fa8b5567c6899830ddef2c03f3c27960b11aca222fa17aa7ac613c2890"),
            "-I. duktape.c script.c -lm", lambda input_name: [WORKLOADS / "work.js", input_name],
            own_sources=("script.c",), folder="src"),
    Program("orders",
            Source("nlohmann-json3", "nlohmann-json3_3.11.2.orig.tar.gz",
                   "d69f9deb6a75e2580465c6c4c5111b89c4dc2fa94e3a85fcd2ffcd9a143d9273"),
            "-std=c++17 -DNDEBUG -Isingle_include orders.cpp", lambda input_name: [input_name],
            own_sources=("orders.cpp",), is_cxx=True),
    Program("glslang",
            Source("glslang", "glslang_12.0.0.orig.tar.gz",
                   "7cb45842ec1d4b6ea775d624c3d2d8ba9450aa416b0482b0cc7e4fdd399c3d75",
                   prepare="python3 build_info.py . -i build_info.h.tmpl -o glslang/build_info.h"),
            "-std=c++17 -w -DNDEBUG -include cstdint -I. shaders.cpp StandAlone/ResourceLimits.cpp "
            "OGLCompilersDLL/*.cpp glslang/GenericCodeGen/*.cpp glslang/OSDependent/Unix/*.cpp "
            "glslang/MachineIndependent/*.cpp glslang/MachineIndependent/preprocessor/*.cpp "
            "SPIRV/GlslangToSpv.cpp SPIRV/InReadableOrder.cpp SPIRV/Logger.cpp SPIRV/Spv[BP]*.cpp",
            shader_arguments, own_sources=("shaders.cpp",), is_cxx=True),
    Program("graph", None, "graph.c -pthread", lambda input_name: [input_name],
            own_sources=("graph.c",)),
    Program("rays", None, "rays.c -lm", lambda input_name: [input_name], own_sources=("rays.c",)),
    Program("logs", None, "logs.c", lambda input_name: [input_name], own_sources=("logs.c",)),
    Program("printer", None, "printer.go", lambda input_name: [input_name],
            own_sources=("printer.go",), language="go",
            compile_command="$CC build $FLAGS -o built"),
    Program("formulas", None, "formulas.rs", lambda input_name: [input_name],
            own_sources=("formulas.rs",), language="rust"),
    Program("python",
            Source("python3.11", "python3.11_3.11.2.orig.tar.gz",
                   "2411c74bda5bbcfcddaf4531f66d1adc73f247f529aee981b029513aefdbf849",
                   prepare="echo '_json _json.c' >Modules/Setup.local && ./configure && "
                   "mkdir -p usr/lib Lib/lib-dynload && ln -s ../../Lib usr/lib/python3.11"),
            "python && mv python built",
            lambda input_name: ["-S", "-B", WORKLOADS / "interpreted.py", input_name],
            compile_command='find . -name "*.o" -delete && make -s CC="$CC" LDFLAGS="$FLAGS" '
            'OPT="-DNDEBUG -fwrapv -w $FLAGS" prefix="$PWD/usr"',
            launcher=lambda input_name: ["env", "PYTHONHASHSEED=1"]),
    Program("postgres",
            Source("postgresql-15", "postgresql-15_15.*.orig.tar.bz2", "",
                   prepare="./configure --without-readline --without-zlib CFLAGS=-w "
                   f"--datadir=/usr/share/postgresql/15 --libdir={POSTGRES.parent}/lib"),
            "postgres && mv src/backend/postgres built", lambda input_name: [],
            compile_command='find . -name "*.o" -delete -o -name objfiles.txt -delete && '
            'export CC COPT="$FLAGS" && '
            'make -s -C src/backend generated-headers && '
            'make -s -C src/port CC="$CC" libpgport_srv.a && '
            'make -s -C src/common CC="$CC" libpgcommon_srv.a && '
            'make -s -C src/backend CC="$CC" -o submake-libpgport',
            launcher=postgres_launcher),
]}
