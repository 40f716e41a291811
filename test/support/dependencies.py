"""Which source files depend on which, by their includes and by the symbols of their objects.

`python3 test/support/dependencies.py SOURCE BUILD` prints the cycles, and counts what is in them.
"""

import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

LAYERS = ("opal", "datatype", "btl", "bml", "pml", "ompi")
INCLUDE = re.compile(
    rf"""^\s*#\s*include\s*(?:"(.*)"|<(mpi\.h|(?:{"|".join(LAYERS)})/.*)>)""", re.M
)

# From each file or directory to those that it depends on. Paths are relative to the tree.
Graph = dict[str, set[str]]


def directory_of(path: str) -> str:
    return path.rpartition("/")[0]


def includes(source: Path) -> Graph:
    """The project's headers that each file includes."""
    return {
        str(path.relative_to(source)): {a or b for a, b in INCLUDE.findall(path.read_text())}
        for layer in LAYERS
        for path in (source / layer).rglob("*.[ch]")
    }


def library_objects(source: Path, build: Path) -> dict[str, str]:
    """The source file of each object in a library or module. Stale objects are left out."""
    sources = {}
    for layer in LAYERS:
        for path in (build / layer).glob("**/.libs/*.o"):
            # Automake puts "TARGET-" before the name of an object that has flags of its own.
            name = path.parent.parent.relative_to(build) / f"{path.stem.split('-')[-1]}.c"
            if (source / name).exists() or (build / name).exists():
                sources[str(path)] = str(name)
    return sources


def references(source: Path, build: Path) -> Graph:
    """The files whose functions or data each file names. A callback counts where its address is
    taken, not where it is called. An inline function counts as part of each file that uses it."""
    sources = library_objects(source, build)
    # Unlike nm, gcc-nm can read the objects of link-time optimisation.
    command = ["gcc-nm", "--extern-only", "--print-file-name", "--portability", *sources]
    listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    defined, used = defaultdict(set), defaultdict(set)
    for path, symbol, kind in re.findall(r"^(.*): (\S+) (\w)", listing, re.M):
        if kind in "Uwv":
            used[sources[path]].add(symbol)
        else:
            defined[symbol].add(sources[path])
    return {
        name: {definer for symbol in used[name] for definer in defined[symbol]}
        for name in sources.values()
    }


def between_directories(files: Graph) -> Graph:
    graph: Graph = defaultdict(set)
    for name, needed in files.items():
        graph[directory_of(name)] |= set(map(directory_of, needed))
    return dict(graph)


def reachable(graph: Graph, start: str) -> set[str]:
    found, pending = {start}, [start]
    while pending:
        new = graph.get(pending.pop(), set()) - found
        found |= new
        pending += new
    return found


def cycles(graph: Graph) -> list[list[str]]:
    """The strongly connected components that have more than one member."""
    reach = {node: reachable(graph, node) for node in graph}
    components = {
        frozenset(other for other in reach[node] if node in reach.get(other, ())) for node in graph
    }
    return sorted(sorted(component) for component in components if len(component) > 1)


def cycles_across_directories(files: Graph) -> list[list[str]]:
    return [cycle for cycle in cycles(files) if len(set(map(directory_of, cycle))) > 1]


def report(source: Path, build: Path) -> None:
    calls = references(source, build)
    for title, found in {
        "directories in include cycles": cycles(between_directories(includes(source))),
        "directories in call cycles": cycles(between_directories(calls)),
        "files in call cycles that cross a directory": cycles_across_directories(calls),
        "files in any call cycle": cycles(calls),
    }.items():
        print(f"{sum(map(len, found))} {title}")
        for cycle in found:
            print("   ", *cycle)


if __name__ == "__main__":
    report(*map(Path, sys.argv[1:]))
