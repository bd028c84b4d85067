"""Accuracy on the distribution's own stripped tools."""

import json
import shutil
import tempfile
import time
from pathlib import Path
from subprocess import DEVNULL

from .commands import PGOSCOPE, run, run_main, shell_line
from .exact import CALLGRIND
from .programs import WORKLOADS
from .recording import record_command

SECONDS = 30
COUNT_WORDS = r'$n{lc $_}++ for split /\W+/; s/(\d+)/$1+1/ge; END { print scalar keys %n }'
TOOLS = {"gzip": ["-c"], "perl": ["-ne", COUNT_WORDS], "sort": ["--parallel=1", "-f", "-k3"],
         "grep": ["-ciE", "([a-m]+[n-z]) .*[0-9]{3} .*x"]}


def measure(name, text, scratch):
    binary = shutil.which(name)
    command = ["env", "LC_ALL=C", "PERL_HASH_SEED=1", binary, *TOOLS[name], text]
    exact, sampled = scratch / "callgrind.out", scratch / "sampled.pgs"
    run(*command[:3], "valgrind", *CALLGRIND, f"--callgrind-out-file={exact}", *command[3:])
    began = time.monotonic()
    run(*command)
    runs = round(SECONDS / (time.monotonic() - began))
    # grep stops at the first match when it writes to /dev/null.
    run(*record_command(sampled, [], f"for run in $(seq {runs}); do "
                        f"{shell_line(command)} >{scratch}/out; done"), stdout=DEVNULL)
    figures = json.loads(run(PGOSCOPE, "compare", "--json", "--binary", binary, exact, sampled))
    print(f"| {name} | {figures['edge_overlap']:.1f} | {figures['branch_accuracy']:.1f} |",
          flush=True)


def main():
    with tempfile.TemporaryDirectory() as scratch:
        text = Path(scratch) / "text"
        text.write_bytes(run("awk", "-v", "input=train", "-v", "lines=100000",
                             "-f", WORKLOADS / "corpus.awk"))
        print("| % | Edge overlap | Branch-probability accuracy |\n|---|--:|--:|")
        for name in TOOLS:
            measure(name, text, Path(scratch))


if __name__ == "__main__":
    run_main(main)
