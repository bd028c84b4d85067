"""The share of traces that ended for each reason."""

from .recording import recording, shown


def measure(program, compiler, settings):
    binary = compiler.plain(program)
    figures = shown(recording(program, binary, settings), binary)["provenance"]["lookahead"]
    endings = {name.removeprefix("end."): count for name, count in sorted(figures.items())
               if name.startswith("end.")}
    return {reason: 100 * count / sum(endings.values()) for reason, count in endings.items()}
