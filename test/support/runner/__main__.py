"""Builds Tern and runs its tests. See docs/contributing/testing.md for more."""

import argparse
import os
import shlex
import signal
import sys
import textwrap
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, as_completed

from . import process
from .catalogue import BuildError, Test, build_and_list
from .results import Result, judge
from .variants import VARIANTS, Variant

SHOWN_LINES = 200


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="test/run", description=__doc__)
    add = parser.add_argument
    add("filters", metavar="FILTER", nargs="*", help="run the tests whose names hold all of these")
    add(
        "--variant",
        action="append",
        choices=VARIANTS,
        help="may be repeated (default: all, or with a FILTER only 'default')",
    )
    add("-j", "--jobs", type=int, default=len(os.sched_getaffinity(0)), help="tests run at once")
    add("--shared-heap", action="store_true", help="have Tern's mpirun start every job so")
    add("-l", "--list", action="store_true", help="print the tests' names instead")
    add("-v", "--verbose", action="store_true", help="print every test, with its time")
    options = parser.parse_args()
    if options.jobs < 1:
        parser.error("--jobs must be at least 1")
    return options


def show(output: str) -> None:
    lines = [line for line in output.splitlines() if not line.startswith("ok ")]
    if len(lines) > SHOWN_LINES:
        half = SHOWN_LINES // 2
        lines[half:-half] = [f"[{len(lines) - SHOWN_LINES} lines left out]"]
    print(textwrap.indent("\n".join(lines), "    "))


def run_tests(tests: list[Test], variant: Variant, jobs: int, verbose: bool) -> list[Result]:
    def run(test: Test) -> tuple[Test, process.Ending, float]:
        start = time.monotonic()
        variables = variant.variables | test.variables
        ending = process.run(test.command, variant.build, test.seconds, variables)
        return test, ending, time.monotonic() - start

    results = []
    pool = ThreadPoolExecutor(jobs)
    try:
        for future in as_completed([pool.submit(run, test) for test in tests]):
            test, ending, seconds = future.result()
            parts = judge(f"[{variant.name}] {test.name}", ending)
            results += parts
            if verbose:
                print(f"{seconds:6.2f} s  {test.name}")
            if failures := [part for part in parts if part.verdict == "failed"]:
                for failure in failures:
                    print(f"FAILED {failure.name}  {failure.remark}".rstrip())
                show(f"$ {shlex.join(map(str, test.command))}\n{ending.output}")
    except KeyboardInterrupt:
        process.interrupt()
        raise
    finally:
        pool.shutdown(cancel_futures=True)
    return results


def run_variant(variant: Variant, options: argparse.Namespace) -> list[Result]:
    print(f"[{variant.name}] building in {variant.build}")
    start = time.monotonic()
    try:
        tests = build_and_list(variant)
    except BuildError as error:
        print(f"FAILED [{variant.name}] build")
        show(str(error))
        return [Result(f"[{variant.name}] build", "failed")]
    tests = [test for test in tests if all(text in test.name for text in options.filters)]
    if options.list:
        print(*(test.name for test in tests), sep="\n")
        return []
    if options.shared_heap:
        for test in tests:
            test.variables["TERN_MCA_mpi_shared_heap"] = "true"
    built = time.monotonic()
    print(f"[{variant.name}] built in {built - start:.0f} s; running {len(tests)} tests")
    results = run_tests(tests, variant, options.jobs, options.verbose)
    print(f"[{variant.name}] ran in {time.monotonic() - built:.0f} s")
    return results


def main() -> int:
    options = parse_arguments()
    names = options.variant or (["default"] if options.filters else VARIANTS)
    results = [result for name in names for result in run_variant(VARIANTS[name], options)]
    if not results:
        return 0 if options.list else sys.exit(f"no test's name holds {options.filters}")

    reasons = Counter(result.remark for result in results if result.verdict == "skipped")
    for reason, count in reasons.items():
        print(f"skipped {count}: {reason}")
    for result in results:
        if result.verdict == "failed":
            print(f"failed: {result.name}")
    counts = Counter(result.verdict for result in results)
    print(f"{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped")
    return int(counts["failed"] > 0)


if __name__ == "__main__":
    sys.stdout = open(sys.stdout.fileno(), "w", buffering=1, errors="replace", closefd=False)
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit("interrupted")
