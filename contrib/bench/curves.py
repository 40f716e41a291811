"""What is made of measured curves: their medians, their cliffs, and plots."""

import itertools
import math
from statistics import median
from typing import NamedTuple

# A figure for each size.
Curve = dict[int, float]

CLIFF = 1.25
SAME_DISTANCE = 1.7
COLOURS = ["#d55e00", "#0072b2", "#56b4e9", "#009e73", "#cc79a7", "#555555"]
LEFT, RIGHT, TOP, BOTTOM = 70, 540, 34, 314


def size_name(size: int) -> str:
    for unit, shift in ("M", 20), ("K", 10):
        if size and size % (1 << shift) == 0:
            return f"{size >> shift}{unit}"
    return str(size)


class Sample(NamedTuple):
    figure: float
    before: float  # The time that a cache line took between the two cores.
    after: float

    def is_at(self, distance: float) -> bool:
        return all(1 / SAME_DISTANCE <= d / distance <= SAME_DISTANCE for d in self[1:])


def counts_at(launches: list[dict[int, Sample]], distance: float) -> dict[int, int]:
    return {size: sum(taken[size].is_at(distance) for taken in launches) for size in launches[0]}


def sift(launches: list[dict[int, Sample]], distance: float) -> list[Curve]:
    """The figures taken at that distance. A size that has none keeps all that it has."""
    counts = counts_at(launches, distance)
    return [
        {size: s.figure for size, s in taken.items() if s.is_at(distance) or not counts[size]}
        for taken in launches
    ]


def figures_by_size(launches: list[Curve]) -> dict[int, list[float]]:
    sizes = sorted({size for curve in launches for size in curve})
    return {size: [curve[size] for curve in launches if size in curve] for size in sizes}


def medians(launches: list[Curve]) -> Curve:
    return {size: median(figures) for size, figures in figures_by_size(launches).items()}


def cliffs(launches: list[Curve]) -> list[tuple[int, int, float]]:
    """Neighbouring sizes, and the ratio of their times, where that rises by more than the sizes
    explain, or falls. Noise does so too, but not at one place in every launch."""
    found = []
    for small, large in itertools.pairwise(figures_by_size(launches)):
        ratios = [t[large] / t[small] for t in launches if small in t and large in t]
        if ratios and (min(ratios) > CLIFF * large / small or max(ratios) < 1 / CLIFF):
            found.append((small, large, median(ratios)))
    return found


def plot(title: str, x_name: str, y_name: str, curves: dict[str, Curve]) -> str:
    """An SVG picture with logarithmic axes. The first curve stands out."""
    sizes = [size for curve in curves.values() for size in curve]
    values = [value for curve in curves.values() for value in curve.values()]
    doublings = max(1.0, math.log2(max(sizes)))
    marks = [digit * 10.0**power for power in range(-6, 10) for digit in (1, 2, 5)]
    low = max(mark for mark in marks if mark <= min(values))
    high = min(mark for mark in marks if mark > max(values))
    marks = [mark for mark in marks[:: 3 if high / low > 1000 else 1] if low <= mark <= high]

    def x(size: int) -> int:
        return round(LEFT + (RIGHT - LEFT) * math.log2(size) / doublings)

    def y(value: float) -> int:
        return round(BOTTOM - (BOTTOM - TOP) * math.log(value / low, high / low))

    def text(left: int, base: int, words: str, anchor: str = "middle", more: str = "") -> str:
        return f'<text x="{left}" y="{base}" text-anchor="{anchor}"{more}>{words}</text>'

    ticks = [1 << power for power in range(0, int(doublings) + 1, 2)]
    grid = "".join(f"M{x(tick)} {TOP}V{BOTTOM}" for tick in ticks)
    grid += "".join(f"M{LEFT} {y(mark)}H{RIGHT}" for mark in marks)
    parts = [
        '<svg xmlns="http://www.w3.org/2000/svg" width="660" height="360"'
        ' font-family="sans-serif" font-size="11">',
        '<rect width="660" height="360" fill="#fff"/>',
        f'<path d="{grid}" stroke="#e4e4e4"/>',
        f'<path d="M{LEFT} {TOP}V{BOTTOM}H{RIGHT}" stroke="#888" fill="none"/>',
        text(LEFT, 20, title, "start", ' font-size="14"'),
        text((LEFT + RIGHT) // 2, BOTTOM + 36, x_name),
        text(-(TOP + BOTTOM) // 2, 16, y_name, more=' transform="rotate(-90)"'),
        *(text(x(tick), BOTTOM + 16, size_name(tick)) for tick in ticks),
        *(text(LEFT - 6, y(mark) + 4, f"{mark:,g}", "end") for mark in marks),
    ]
    for n, (name, curve) in reversed(list(enumerate(curves.items()))):
        points = " ".join(f"{x(size)},{y(value)}" for size, value in sorted(curve.items()))
        base = TOP + 10 + 18 * n
        parts += [
            f'<path d="M{points}M{RIGHT + 12} {base - 4}h20" fill="none"'
            f' stroke="{COLOURS[n % len(COLOURS)]}" stroke-width="{1.3 if n else 3}"/>',
            text(RIGHT + 38, base, name, "start"),
        ]
    return "\n".join([*parts, "</svg>\n"])
