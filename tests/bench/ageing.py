"""How much of a fresh profile's gain an older release's profile gives, on three releases of Lua."""

import statistics
from dataclasses import replace

from .cache import cached
from .commands import PGOSCOPE, run
from .debian import Source
from .recording import recording
from .turns import relative_times

OTHER_RELEASES = [
    Source("lua5.4", "lua5.4_5.4.2.orig.tar.gz",
           "11570d97e9d7303c0a59567ed1ac7c648340cd0db10d5fd594c09223ef2f524f", suite="bullseye"),
    Source("lua5.4", "lua5.4_5.4.7.orig.tar.gz",
           "9fbf5e28ef86c69858f6d3d34eccc32e911c1a28b4120ff3e84aaa70cfbf1e30", suite="trixie"),
]
FRESH = "Its own profile"


def measure(second, compiler, settings):
    if second.name != "lua":
        return {}
    first, third = (replace(second, name=f"lua-{source.suite}", source=source)
                    for source in OTHER_RELEASES)

    def built(program, recorded, binary, move=True):
        """`program`, with the profile of `binary`, which is a build of `recorded`."""
        options = ["--binary", binary, recording(recorded, binary, settings),
                   *(["--next-build", compiler.plain(program)] if move else [])]
        profile = cached(program, "aged", [PGOSCOPE, *options], lambda output: run(
            PGOSCOPE, "convert", "--to", compiler.format, "-o", output, *options))
        return cached(program, "rebuilt", [*compiler.inputs(program), profile],
                      lambda output: compiler.compile(program, output, profile=[profile]))

    binaries = {
        "-O2": compiler.plain(third),
        FRESH: built(third, third, compiler.plain(third), move=False),
        "The last release's, as it is": built(third, second, compiler.plain(second), move=False),
        "The last release's, moved": built(third, second, compiler.plain(second)),
        "Third generation, moved": built(third, second,
                                         built(second, first, compiler.plain(first))),
    }
    ratios = relative_times({name: third.command(binary, "eval")
                             for name, binary in binaries.items()}, settings.rounds or 9)
    del ratios["-O2"]
    return ratios


def summary(columns):
    gains = {row: 1 / statistics.median(ratios) - 1
             for column in columns for row, ratios in column.items()}
    return {"Share of the gain": {row: f"{gain / gains[FRESH]:.0%}"
                                  for row, gain in gains.items() if gains[FRESH] > 0}}
