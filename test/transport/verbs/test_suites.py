"""Whole suites with all ranks on one host: in a guest, where they talk through its verbs device,
and here on the newest libraries' software transports. A sample runs unless `run` asks for all."""

# run by: check-verbs

import os
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from paths import (
    EVERYTHING,
    OUTPUT,
    SOFTWARE,
    VERBS,
    logged,
    parameters,
    unless_skipped,
    variables_for,
)
from support.guest.session import Outcome, Session
from support.staged import BUILD, MPICC, MPIRUN, PREFIX, SOURCE, run

IS_FULL = bool(os.environ.get("TERN_TEST_FULL"))
SECONDS = 3600 if EVERYTHING and IS_FULL else 180
P2P = """
    background buffered cancel matching partitioned prefix requests sendrecv threads traffic
    transfer
""".split()
MPICH = [SOURCE / "test/external/mpich/run", "--prefix", PREFIX]
PARTS = os.environ.get("TERN_VERBS_PARTS", "").split()


@dataclass(frozen=True)
class Job:
    name: str
    ranks: str
    command: list[object]
    variables: dict[str, str] = field(default_factory=dict)
    output: str = ""  # a pattern for all of it


def cases_of(program):
    """A job of one rank uses no network."""
    for line in run(program, "--list").stdout.splitlines():
        case, ranks = line.split()[:2]
        if ranks != "1":
            yield Job(f"{program.name}.{case}.{ranks}", ranks, [program, case])


def p2p():
    """Over a network, a peer outside MPI still reads, so no send need be queued for it."""
    jobs = [job for name in P2P for job in cases_of(BUILD / "test/mpi/p2p" / name)]
    return [job for job in jobs if "sends_queued_for" not in job.name]


def protocols():
    for protocol in ("eager", "copy", "get", "put"):
        for job in p2p():
            if job.name.startswith(("transfer.layouts", "transfer.truncation", "traffic")):
                forced = parameters(pml_ob1_protocol=protocol)
                yield Job(f"{protocol}.{job.name}", job.ranks, job.command, forced)


def cases():
    return cases_of(BUILD / "test/transport/verbs/programs/cases")


def windows():
    programs = ("calls", "cases", "errors", "model", "passive")
    return [job for name in programs for job in cases_of(BUILD / "test/mpi/osc" / name)]


def spawning():
    """Here a job of one rank uses the network too, to reach its children."""
    for program in (BUILD / "test/mpi/dpm" / name for name in ("spawn", "ports")):
        for case, ranks, *_ in map(str.split, run(program, "--list").stdout.splitlines()):
            yield Job(f"{program.name}.{case}.{ranks}", ranks, [program, case])


def soak():
    program = BUILD / "test/stress/soak/programs/soak"
    length = {"TERN_SOAK_MESSAGES": os.environ.get("TERN_SOAK_MESSAGES", "10000")}
    away = {"TERN_TEST_AWAY": "1"} | parameters(mpi_background_microseconds=50)
    yield Job("one_thread", "3", [program, "one_thread"], length, output=".*")
    yield Job("threads", "2", [program, "threads"], length, output=".*")
    yield Job("away", "2", [program, "one_thread"], length | away, output=".*")


def shortened(program, arguments):
    """Some lines would take minutes each. They keep their sizes, but repeat less often."""
    if rounds := {"sendflood": 500, "large_acc_flush_local": 10}.get(program.name):
        text, changes = re.subn(
            r"(#define LOOP(_COUNT)? +)\d+", rf"\g<1>{rounds}", Path(f"{program}.c").read_text()
        )
        assert changes == 1
        suite, program = program.parents[1], OUTPUT / program.name
        flags = ["-w", f"-I{suite}/include", f"-I{suite}/dtpools/include", "-o", program]
        run(MPICC, *flags, "-xc", "-", "-xnone", suite / "single.a", "-lm", text=text)
    options = dict(word.split("=") for word in arguments if "=" in word)
    for count in options.keys() & {"-testsize", "-iter"}:
        options[count] = max(1, int(options[count]) // 16)
        arguments = [f"{name}={value}" for name, value in options.items()]
    return [program, *arguments]


def lines_of(*directories):
    """Lines that differ only in MPICH's own variables run once. None may need gigabytes."""
    run(*MPICH, "--build-only", "--memory", 1, *directories, seconds=900)
    lines = {}
    for line in run(*MPICH, "--list", *directories).stdout.splitlines():
        name, ranks = line.split()[:2]
        if ranks != "1" and " mem=" not in line:
            lines[name, ranks, *re.findall(r" arg=(\S+)", line)] = None
    for name, ranks, *arguments in lines:
        program = SOURCE / "downloads/mpich-suite" / name
        yield Job(
            "".join([program.name, f".{ranks}", *arguments]),
            ranks,
            [program, *arguments] if IS_FULL else shortened(program, arguments),
            {"LD_LIBRARY_PATH": f"{PREFIX}/lib"},
            r"\s*No [Ee]rrors\s*",
        )


def mpich():
    return lines_of("pt2pt")


def rma():
    return lines_of("rma", "errors/rma", "threads/rma")


def everything():
    for part in (p2p, protocols, cases, windows, spawning, soak, mpich, rma):
        if part.__name__ in PARTS:
            yield from ((part, path, job) for job in part() for path in VERBS)
    if "newest" in PARTS:
        yield from ((p2p, f"{path}+new", job) for job in p2p() for path in VERBS)
    if "software" in PARTS:
        parts = (p2p, protocols, cases, windows, spawning, soak)
        jobs = [(part, job) for part in parts for job in part()]
        yield from ((part, f"{path}+new", job) for part, job in jobs for path in SOFTWARE)


def sample():
    chosen = {
        "transfer.truncation_fills": [*VERBS, "rc+new", "rxm+new"],
        "transfer.layouts": [f"{path}+new" for path in SOFTWARE],
        "traffic.random_traffic_matches_as_the_model_says.2": ["rc"],
        "cancel.any_send_can_be_cancelled_while": ["ud", "rxm"],
    }
    jobs = p2p()
    for start, paths in chosen.items():
        job = next(job for job in jobs if job.name.startswith(start))
        yield from ((p2p, path, job) for path in paths)
    job = next(job for job in windows() if job.name.startswith("passive.a_target_that_never"))
    yield from (
        (windows, path, job) for path in ("rc", "rxm", *(f"{path}+new" for path in SOFTWARE))
    )


class Pool(ThreadPoolExecutor):
    """Each thread has a guest. One processor each is the cheapest to emulate."""

    def __init__(self):
        super().__init__(len(os.sched_getaffinity(0)) if EVERYTHING else 1)
        self.sessions = {}

    def launch(self, path, variables, job):
        command = [MPIRUN, "--timeout", SECONDS - 10, "-n", job.ranks, *job.command]
        if path.removesuffix("+new") in SOFTWARE:
            start = time.monotonic()
            done = run(*command, variables=variables, status=None, seconds=SECONDS)
            return Outcome(done.returncode, done.stdout + done.stderr, time.monotonic() - start)
        session = self.sessions.setdefault(threading.get_ident(), Session("--cpus=1", "--memory=5"))
        return session.run(command, variables, SECONDS, BUILD)

    def start(self, name, *arguments):
        return self.submit(lambda: logged(name, self.launch(*arguments)))

    def __exit__(self, *_):
        self.shutdown(wait=False, cancel_futures=True)
        for session in self.sessions.values():
            session.close()


@pytest.fixture(scope="module")
def started(request):
    """Every chosen job, by its test's name."""
    chosen = {}
    for item in request.session.items:
        if item.module is request.module:
            path, job = item.callspec.params["path"], item.callspec.params["job"]
            try:
                chosen[item.name] = (path, variables_for(path) | job.variables, job)
            except pytest.skip.Exception:
                continue
    with Pool() as pool:
        yield {name: pool.start(name, *rest) for name, rest in chosen.items()}


@pytest.mark.parametrize(
    ("path", "job"),
    [
        pytest.param(path, job, id=f"[{path}]{part.__name__}.{job.name}")
        for part, path, job in (everything() if EVERYTHING else sample())
    ],
)
def test_it_passes(request, started, path, job):
    variables_for(path)
    outcome = unless_skipped(started[request.node.name].result())
    assert outcome.status == 0, outcome.output
    assert "tern:" not in outcome.output
    assert re.fullmatch(job.output, outcome.output, re.S), outcome.output
