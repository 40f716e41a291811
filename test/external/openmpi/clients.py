"""HPCC and LAMMPS on two ranks. Run as a program, it prints their times under both PMLs."""

import re
import statistics
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from host import job

ROUNDS = 5
HPCC_FIGURES = [
    "HPL_time",
    "PTRANS_time",
    "MPIRandomAccess_time",
    "MPIFFT_Gflops",
    "AvgPingPongLatency_usec",
    "AvgPingPongBandwidth_GBytes",
    "RandomlyOrderedRingLatency_usec",
    "RandomlyOrderedRingBandwidth_GBytes",
]


def hpcc(directory: Path, pml: str = "tern") -> dict[str, float]:
    lines = Path("/usr/share/doc/hpcc/examples/_hpccinf.txt").read_text().splitlines()
    lines[10] = "1 Ps"
    (directory / "hpccinf.txt").write_text("\n".join(lines) + "\n")
    (directory / "hpccoutf.txt").unlink(missing_ok=True)
    start = time.monotonic()
    job(2, "hpcc", directory=directory, pml=pml)
    seconds = time.monotonic() - start
    summary = dict(re.findall(r"^(\w+)=(.*)", (directory / "hpccoutf.txt").read_text(), re.M))
    assert summary["Success"] == "1"
    return {"whole run, s": seconds} | {name: float(summary[name]) for name in HPCC_FIGURES}


def lammps(directory: Path, pml: str = "tern", across: bool = False) -> dict[str, float]:
    melt = "/usr/share/lammps/examples/melt/in.melt"
    output = job(2, "lmp", "-in", melt, directory=directory, pml=pml, across=across).stdout
    assert re.search(r"^ *250 +1\.6645597 +-4\.7774327 ", output, re.M), output
    return {
        "loop, s": float(re.findall(r"^Loop time of (\S+)", output, re.M)[0]),
        "communication, s": float(re.findall(r"^Comm +\|.*?\| (\S+)", output, re.M)[0]),
    }


def main() -> None:
    samples: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    with tempfile.TemporaryDirectory() as directory:
        for pml in ROUNDS * ["ob1", "tern"]:
            for client in (hpcc, lammps):
                for figure, value in client(Path(directory), pml).items():
                    samples[f"{client.__name__.upper()} {figure}"][pml].append(value)
    print(f"| Median of {ROUNDS} | ob1 | tern |\n|---|--:|--:|")
    for figure, values in samples.items():
        print(f"| {figure} |", *(f"{statistics.median(taken):.3g} |" for taken in values.values()))


if __name__ == "__main__":
    main()
