"""Runs the unit programs and the end-to-end tests, and ends with one line that counts them.

Usage: run_all.py JOBS UNIT_PROGRAM...
"""

import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

# From best to worst. A test that runs in several builds counts once, with its worst outcome.
OUTCOMES = ["passed", "skipped", "failed"]
CMOCKA_OUTCOMES = {"OK": "passed", "SKIPPED": "skipped", "FAILED": "failed"}
CMOCKA_LINE = re.compile(r"\[ +(OK|SKIPPED|FAILED) +\] (\S+)$", re.MULTILINE)
UNIT_TIME_LIMIT = "600s"


def run_unit_program(program):
    done = subprocess.run(["timeout", "--foreground", "--verbose", UNIT_TIME_LIMIT, program],
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace",
                          env={**os.environ, "CMOCKA_MESSAGE_OUTPUT": "stdout"})
    results = {test: CMOCKA_OUTCOMES[word] for word, test in CMOCKA_LINE.findall(done.stdout)}
    # A crash, or a leak found at exit, belongs to no test.
    if not results or done.returncode and "failed" not in results.values():
        results["(the program)"] = "failed"
    details = done.stdout if "failed" in results.values() else ""
    print(f"{details}{program}: {summary(results.values())}\n", end="", flush=True)
    return {(Path(program).name, test): outcome for test, outcome in results.items()}


def run_unit_tests(programs, jobs):
    worst = {}
    with ThreadPoolExecutor(jobs) as pool:
        for results in pool.map(run_unit_program, programs):
            for test, outcome in results.items():
                worst[test] = max(outcome, worst.get(test, outcome), key=OUTCOMES.index)
    return list(worst.values())


def junit_outcome(case):
    tags = {child.tag for child in case}
    if tags & {"failure", "error"}:
        return "failed"
    return "skipped" if "skipped" in tags else "passed"


def run_end_to_end_tests(jobs):
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch) / "report.xml"
        # Keeping a file's tests together builds its fixtures once.
        status = subprocess.call([sys.executable, "-m", "pytest", "-q", "-rsfE", "--durations=5",
                                  "-p", "no:cacheprovider", "-n", str(min(jobs, 2)),
                                  "--dist=loadfile", f"--junitxml={report}",
                                  Path(__file__).parent / "e2e"])
        cases = ElementTree.parse(report).iter("testcase") if report.exists() else []
    outcomes = [junit_outcome(case) for case in cases]
    return outcomes + ["failed"] if status and "failed" not in outcomes else outcomes


def summary(outcomes):
    counts = Counter(outcomes)
    return f"{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped"


def main():
    jobs = int(sys.argv[1])
    outcomes = run_unit_tests(sys.argv[2:], jobs) + run_end_to_end_tests(jobs)
    print(summary(outcomes))
    return int("failed" in outcomes)


if __name__ == "__main__":
    sys.exit(main())
