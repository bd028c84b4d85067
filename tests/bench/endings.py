"""The share of traces that ended for each reason."""

from .recording import recording, shown


def measure(program, compiler, settings):
    binary = compiler.plain(program)
    figures = shown(recording(program, binary, settings), binary)["provenance"]
    endings = {figure["name"].removeprefix("end."): figure["value"] for figure in figures
               if figure["name"].startswith("end.") and figure["value"]}
    return {reason: 100 * endings[reason] / sum(endings.values()) for reason in sorted(endings)}
