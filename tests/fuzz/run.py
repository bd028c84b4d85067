"""Runs fuzz targets JOBS at a time, and says which of them found a fault.

Usage: run.py FUZZER FOLDER SECONDS JOBS [TARGET...]
"""

import subprocess
import sys
from multiprocessing.pool import ThreadPool
from pathlib import Path

OPTIONS = ["-timeout=10", "-rss_limit_mb=2048", "-malloc_limit_mb=512",
           f"-dict={Path(__file__).resolve().with_name('extremes.dict')}"]
# Other targets take their length from their seeds. Short inputs run faster.
MAX_BYTES = {"x86-64": 256, "arm64": 256, "flow-graph": 512, "native-flow": 512}


def fuzz(fuzzer, folder, target, seconds):
    """Gives the path of the log if there was a fault."""
    for part in "corpus", "seeds", "faults":
        (folder / part / target).mkdir(parents=True, exist_ok=True)
    log = folder / f"{target}.log"
    with log.open("w") as output:
        status = subprocess.call(
            [fuzzer, f"--target={target}", f"-max_total_time={seconds}", *OPTIONS,
             f"-max_len={MAX_BYTES.get(target, 0)}", f"-artifact_prefix=faults/{target}/",
             f"corpus/{target}", f"seeds/{target}"], cwd=folder, stderr=output)
    return log if status else None


def main():
    fuzzer, folder, seconds = Path(sys.argv[1]).resolve(), Path(sys.argv[2]), int(sys.argv[3])
    known = subprocess.check_output([fuzzer, "--list"], text=True).split()
    targets = sys.argv[5:] or known
    if not set(targets) <= set(known):
        sys.exit(f"FUZZ must name some of: {' '.join(known)}")
    faults = 0
    with ThreadPool(int(sys.argv[4])) as pool:
        for target, log in pool.imap_unordered(
                lambda target: (target, fuzz(fuzzer, folder, target, seconds)), set(targets)):
            print(f"{target}:", f"FAULT, see {log}" if log else f"nothing found in {seconds} s",
                  flush=True)
            faults += bool(log)
    sys.exit(int(faults > 0))


if __name__ == "__main__":
    main()
