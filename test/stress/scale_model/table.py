#!/usr/bin/env python3
"""Prints the modelled costs of collectives on 1,024 hosts of 128 ranks, and fails if one is beyond
its limit. docs/collectives-at-scale.md describes the model."""

import argparse
import math
import re
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

SOURCE = Path(__file__).resolve().parents[3]
PAGE = SOURCE / "docs/collectives-at-scale.md"
PROGRAM = "test/stress/scale_model/measure"
HOSTS, PER_HOST = 1024, 128
RANKS = HOSTS * PER_HOST
KIB, MIB = 1 << 10, 1 << 20
LAYOUTS = ("slot", "node", "uneven")
VECTORS = ("barrier", "bcast", "reduce", "allreduce", "scan")
TABLE_BYTES_PER_RANK = 9
LITTLE_SCRATCH = 64 * KIB


class Case(NamedTuple):
    collective: str
    size: int  # of the vector or of a block
    # The limits, as factors of the bounds.
    network: float
    host: float
    link: float
    scratch: float
    sample: str = "cross"
    layouts: tuple[str, ...] = LAYOUTS


CASES = [
    Case("barrier", 0, 1, 4, 1, 1),
    Case("bcast", 8, 1, 1, 10, 1),
    Case("bcast", 16 * MIB, 10, 128, 2, 0.1),
    Case("reduce", 8, 1, 4, 10, 1),
    Case("reduce", 16 * MIB, 10, 512, 2, 0.25),
    Case("allreduce", 8, 1, 4, 5.1, 1),
    Case("allreduce", 16 * MIB, 16, 512, 1.01, 0.1),
    Case("scan", 8, 1.1, 5, 11, 1, layouts=("slot", "uneven")),
    Case("scan", 16 * MIB, 320, 600, 1.01, 3.5, layouts=("slot", "uneven")),
    Case("scan", 8, 1, 1, 10, 1, layouts=("node",)),
    Case("scan", 16 * MIB, 1, 1, 10, 1, layouts=("node",)),
    Case("reduce_scatter", 8, 2, 32, 1.01, 3.5),
    Case("reduce_scatter", 2 * KIB, 40, 7000, 1.01, 0.1, "host"),
    Case("allgather", 8, 2, 8, 1.01, 1.1),
    Case("allgather", 2 * KIB, 40, 1300, 1.01, 0.1, "host"),
    Case("alltoall", 8, 2.2, 40, 1.01, 3.5),
    Case("alltoall", 2 * KIB, 13200, 40, 1.01, 0.1, "host"),
    Case("gather", 8, 1, 1, 1.01, 1.1),
    Case("gather", 16 * KIB, 103, 20, 1.01, 1.1),
    Case("scatter", 8, 1, 1, 1.01, 1.1),
    Case("scatter", 16 * KIB, 103, 20, 1.01, 1.1),
]


class Cost(NamedTuple):
    network: int
    host: int
    link: int
    scratch: int
    schedule: int
    tables: int


class Figure(NamedTuple):
    factor: float
    value: int
    limit: float


Costs = dict[Case, dict[str, Cost]]


def run_model(
    program: Path, layout: str, cases: list[Case], hosts: int = HOSTS, per_host: int = PER_HOST
) -> list[Cost]:
    words = [word for case in cases for word in (case.collective, case.size, case.sample)]
    command = [str(word) for word in (program, hosts, per_host, layout, *words)]
    lines = subprocess.check_output(command, text=True).splitlines()
    return [Cost(*map(int, line.split())) for line in lines]


def measure(program: Path, cases: list[Case]) -> Costs:
    costs: Costs = {case: {} for case in cases}
    for layout in LAYOUTS:
        chosen = [case for case in cases if layout in case.layouts]
        for case, cost in zip(chosen, run_model(program, layout, chosen), strict=True):
            costs[case][layout] = cost
    return costs


# ---- The bounds ----


def host_sizes(layout: str) -> tuple[int, int]:
    """The smallest, which the root's is, and the largest."""
    spread = PER_HOST // 4 if layout == "uneven" else 0
    return PER_HOST - spread, PER_HOST + spread


def least_link_bytes(case: Case, layout: str) -> float:
    smallest, largest = host_sizes(layout)
    if case.collective == "allreduce":
        return 2 * case.size * (HOSTS - 1) / HOSTS
    if case.collective == "scan" and layout == "node":
        return case.size * PER_HOST
    if case.collective == "alltoall":
        return case.size * largest * (RANKS - largest)
    return case.size * (1 if case.collective in VECTORS else RANKS - smallest)


def buffer_bytes(case: Case) -> int:
    return case.size * (1 if case.collective in VECTORS else RANKS)


def figures(case: Case, layout: str, cost: Cost) -> dict[str, Figure]:
    bounds = {
        "network": math.ceil(math.log2(HOSTS)),
        "host": math.ceil(math.log2(host_sizes(layout)[1])),
        "link": max(least_link_bytes(case, layout), 1),
        "scratch": max(buffer_bytes(case), LITTLE_SCRATCH),
        "schedule": 256 * KIB + buffer_bytes(case) / 2,
        "tables": TABLE_BYTES_PER_RANK * RANKS,
    }
    return {
        name: Figure(value / bounds[name], value, getattr(case, name, 1))
        for name, value in cost._asdict().items()
    }


def excesses(costs: Costs) -> list[str]:
    return [
        f"{case.collective} of {case.size} bytes, {layout}: {name} is {figure.value}, which is "
        f"{figure.factor:.3f} times the bound, but the limit is {figure.limit}"
        for case, by_layout in costs.items()
        for layout, cost in by_layout.items()
        for name, figure in figures(case, layout, cost).items()
        if figure.factor > figure.limit
    ]


# ---- The table ----


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{round(value, 2):.3g}"


def size_text(size: int) -> str:
    power = max(size.bit_length() - 1, 0) // 10
    return f"{number(size / KIB**power)} {('B', 'KiB', 'MiB', 'GiB', 'TiB')[power]}"


def rounded_up(sizes: Iterable[int]) -> str:
    """To a power of two, so that the table does not depend on the sizes of structures."""
    return size_text(1 << (max(sizes) - 1).bit_length())


def row(case: Case, by_layout: dict[str, Cost]) -> str:
    each = [figures(case, layout, cost) for layout, cost in by_layout.items()]
    is_partial = len(by_layout) < len(LAYOUTS)
    cells = [case.collective + (f" ({', '.join(by_layout)})" if is_partial else "")]
    cells.append(size_text(case.size))
    for name in ("network", "host", "link", "scratch"):
        factor, value, limit = max(one[name] for one in each)
        shown = f"{value:,}" if name in ("network", "host") else size_text(value)
        if name == "scratch" and value < LITTLE_SCRATCH:
            cells.append(f"< {size_text(LITTLE_SCRATCH)}")
        else:
            cells.append(f"{shown} = {number(factor)}× ({limit:,})" if value else "0")
    cells.append(rounded_up(cost.schedule for cost in by_layout.values()))
    return f"| {' | '.join(cells)} |\n"


def table(costs: Costs, is_by_layout: bool = False) -> str:
    text = (
        "| Collective | Size | Network rounds | Rounds within hosts | Busiest link | Scratch "
        "| Schedule |\n|---|--:|--:|--:|--:|--:|--:|\n"
    )
    for case, by_layout in costs.items():
        parts = [dict([item]) for item in by_layout.items()] if is_by_layout else [by_layout]
        text += "".join(row(case, part) for part in parts)
    tables = (
        f"{max(c[layout].tables for c in costs.values() if layout in c) / RANKS:.1f} ({layout})"
        for layout in LAYOUTS
    )
    return f"{text}\nPlacement tables, in bytes for each rank of the job: {', '.join(tables)}.\n"


def page_with(text: str) -> str:
    marked = re.compile(r"(?<=<!-- BEGIN model -->\n).*(?=<!-- END model -->)", re.S)
    return marked.sub(lambda _: text, PAGE.read_text(encoding="utf-8"))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, help="a configured build directory to use")
    parser.add_argument("--each", action="store_true", help="print a row for each placement")
    parser.add_argument("--update", action="store_true", help=f"rewrite the table in {PAGE.name}")
    options = parser.parse_args()
    build = options.build or SOURCE / "build-test/default"
    if not (build / "Makefile").exists():
        configure = ["--enable-werror", "CFLAGS=-O2 -g1"]
        subprocess.check_call([SOURCE / "contrib/build", build, *configure], stdout=sys.stderr)
    subprocess.check_call(["make", "-sC", build, PROGRAM], stdout=sys.stderr)
    costs = measure(build / PROGRAM, CASES)
    print(table(costs, options.each), end="")
    if options.update:
        PAGE.write_text(page_with(table(costs)), encoding="utf-8")
    for line in excesses(costs):
        print(line, file=sys.stderr)
    return bool(excesses(costs))


if __name__ == "__main__":
    sys.exit(main())
