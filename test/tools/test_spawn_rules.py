"""What holds of spawning and published names under every launcher. Here it is checked under Tern's
mpirun and alone. hosts/test_spawning_across.py imports these tests, and has its own `start`."""

# variants: default asan

import re
import signal

import pytest
from support.job_steps import STEPS, program, spawn
from support.staged import MPIRUN, run


@pytest.fixture(params=["mpirun", "alone"])
def start(request, tmp_path, monkeypatch):
    """Runs job_steps with the given words, in `start.directory`. With `start.is_adopted` the ranks
    start an mpirun of their own, which cannot set their status."""

    def command(ranks=1):
        return [MPIRUN, "-n", ranks] if request.param == "mpirun" else []

    def start(*words, ranks=1, wrapper=(), **options):
        return run(*command(ranks), *wrapper, STEPS, *words, **options)

    monkeypatch.chdir(tmp_path)
    start.directory, start.command = tmp_path, command
    start.is_adopted = request.param == "alone"
    start.is_under_prterun = False
    return start


def test_children_are_one_job_that_knows_its_programs_and_directories(start):
    (start.directory / "a 'b'").mkdir()
    words = ["spawn", *program(2, "describe"), *program(1, "describe", wdir="a 'b'")]
    found = re.findall(
        r"rank (\d) of 3, program (\d), .*, spawned, .*, in (.*)", start(*words).stdout
    )
    here = str(start.directory)
    assert sorted(found) == [("0", "0", here), ("1", "0", here), ("2", "1", f"{here}/a 'b'")]


def test_arguments_and_info_values_stay_text(start):
    texts = ["", " ", ":", "-n", "a b\n'c' \"d\"", "$(touch x);`y`", "endcmd", "k=v", "é" * 20000]
    words = [word for text in texts for word in ("say", "(colon)" if text == ":" else text)]
    variables = "A=1 'x' $y\r\n\nB=\n"
    done = start(*spawn(1, *words, "getenv", "A", "getenv", "B", env=variables))
    expected = "".join(f"<{text}>\n" for text in texts) + "A=1 'x' $y\nB=\n"
    assert done.stdout.encode("latin-1").decode() == expected


def test_variables_are_for_their_own_program(start):
    done = start("spawn", *program(1, "getenv", "A", env="A=1"), *program(1, "getenv", "A"))
    assert sorted(done.stdout.splitlines()) == ["A=(unset)", "A=1"]


def test_a_command_is_found_on_the_given_path(start):
    done = start(*spawn(1, "say", "found", command=STEPS.name, path=f"/none:{STEPS.parent}"))
    assert done.stdout == "<found>\n"


def test_children_have_the_parents_parameters_and_their_programs_no_parent(start):
    name = "TERN_MCA_btl_base_timeout"
    words = spawn(1, "getenv", name, "system", f"{STEPS} describe")
    done = start(*words, wrapper=["env", f"{name}=77"])
    assert re.fullmatch(f"{name}=77\nrank 0 of 1, .*, not spawned, .*\n", done.stdout)


def test_children_spawn_in_turn(start):
    done = start(*spawn(2, *spawn(1, *spawn(1, command="/none"), "say", "third")), ranks=2)
    assert re.fullmatch("failed: cannot run '/none'.*\n<third>\n", done.stdout)


def test_a_spawn_that_fails_tells_the_parent_why_and_is_no_failure_of_the_run(start):
    failures = {
        "cannot run '/none' .*No such file": spawn(2, command="/none"),
        "cannot enter '/none'": spawn(1, wdir="/none"),
        "'true'.* without calling MPI_Init": ["spawn", *program(2), *program(1, command="true")],
        "'false'.* status 1": [
            "spawn",
            *program(1, "-c", "sleep 100; :", command="sh"),
            *program(1, command="false"),
        ],
        "rank 1 .*job_steps.* signal 9": spawn(3, "early", "on", 1, "raise", 9),
        "aborted the job with code 7": spawn(2, "early", "abort", 7),
        "without connecting": spawn(1, "early", "leave"),
        "NAME=VALUE": spawn(1, env="nonsense"),
        "/no/hosts": spawn(1, hostfile="/no/hosts"),
    }
    words = [word for steps in failures.values() for word in steps]
    done = start(*words, "cancel", *program(2, "early", "await", "never"), *spawn(1, "say", "well"))
    *told, last = done.stdout.splitlines()
    for pattern, line in zip(failures, told, strict=True):
        assert re.search(f"^failed: .*{pattern}", line)
    assert (last, done.stderr) == ("<well>", "")


def test_children_may_finish_after_their_parent(start):
    done = start(*spawn(2, "await", "left", "system", "sleep 0.3", "say", "late"), "touch", "left")
    assert done.stdout == "<late>\n" * 2


@pytest.mark.parametrize("step, number, status", [("abort", 7, 7), ("raise", 9, 137)])
def test_a_child_that_fails_after_connecting_ends_the_run(start, step, number, status):
    done = start(*spawn(2, "on", 1, step, number, "await", "never"), "await", "never", status=None)
    assert done.returncode == status or (
        start.is_adopted and done.returncode in (-signal.SIGTERM, 128 + signal.SIGTERM)
    )


def test_a_parent_that_aborts_ends_its_children(start):
    start(*spawn(2, "touch", "up", "await", "never"), "await", "up", "abort", 7, status=7)


def test_a_parent_that_aborts_ends_children_that_are_still_starting(start):
    if start.is_under_prterun:
        pytest.skip("prterun's daemons can deadlock if they kill a rank during a look-up")
    start(*spawn(2, "await", "never"), "abort", 7, status=7)


def test_the_port_is_on_no_command_line(start):
    look = "! grep -qs 'secre[t]-[0-9]' /proc/[0-9]*/cmdline"
    start(*spawn(1, "system", look, "touch", "done"), "await", "done")


def test_names_are_shared_with_children_and_have_one_publisher(start):
    # Names are this user's on the whole host, where other tests run too.
    own = start.directory
    service, port = f"a name\n= {own}/../" + "x" * 3000, "p" * 1023
    child = ["lookup", service, "publish", service, "q", "unpublish", service, port]
    child += ["publish", own, "r", "leave", "touch", "done"]
    words = ["publish", service, port, *spawn(1, *child), "await", "done", "lookup", own]
    words += ["unpublish", service, port, "lookup", service, "publish", service, "s"]
    lines = start(*words, "lookup", service).stdout.splitlines()
    assert sorted(re.sub("'.*'", "N", line) for line in lines) == [
        f"lookup: {port}",
        "lookup: s",
        *["lookup: the name N is not published"] * 2,
        *["publish: done"] * 3,
        "publish: the name N is published already",
        "unpublish: done",
        "unpublish: this process has not published the name N",
    ]


def test_a_spawned_process_can_join_again(start):
    done = start(*spawn(2, "leave", "join", "fence", "say", "again"))
    assert done.stdout == "<again>\n" * 2
