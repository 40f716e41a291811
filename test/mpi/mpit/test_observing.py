"""The summary, the trace, and the mode with no buffering."""

# variants: default asan

import json
import os
import re
import shutil
from collections import defaultdict
from decimal import Decimal
from itertools import pairwise

import pytest
from support.reports import rows_of
from support.staged import BUILD, MPIRUN, PREFIX, SOURCE, run

SCENES = BUILD / "test/mpi/mpit/programs/scenes"
RANK = BUILD / "test/tools/programs/rank"
MIB = 1 << 20


def play(ranks, *words, options=(), **more):
    return run(MPIRUN, "-n", ranks, *options, SCENES, *words, **more)


def test_every_parameter_is_a_control_variable():
    parameters = json.loads(run(PREFIX / "bin/tern_info", "--json").stdout)["parameters"]
    assert sorted(play(1, "controls").stdout.split()) == sorted(parameters)


def test_nothing_is_said_or_written_unless_asked(tmp_path):
    done = play(2, "ring", 8, directory=tmp_path)
    assert (done.stdout, done.stderr, list(tmp_path.iterdir())) == ("", "", [])


# ---- The summary ----


def test_the_summary_counts_the_programs_messages_and_blames_only_a_sender_that_was_waited_for():
    options = ["--summary", "--mca", "pml_ob1_protocol", "copy"]
    rows = rows_of(play(3, "late", 200, options=options).stderr)
    assert "4 messages (1.0 MiB), of which 0 (0 B) inside collectives and the like" in rows
    assert rows["0 B"] == rows["eager over sm"] == ["2", "0 B"]
    assert rows["up to 512 B"] == rows["2 -> 0"][:2] == ["1", "100 B"]
    assert rows["up to 2 MiB"] == rows["1 -> 0"][:2] == ["1", "1 MiB"]
    assert rows["copy over sm"] == ["2", "1.0 MiB"]
    late_1, late_2 = (float(rows[f"{rank} -> 0"][2].split()[0]) for rank in (1, 2))
    assert late_1 > 0.1 and late_2 < late_1 / 2
    assert float(rows["0"][1].split()[0]) == pytest.approx(late_1 + late_2, abs=0.002)
    assert rows["1"][2] == rows["1 -> 0"][2]


def test_a_table_that_is_cut_short_says_so():
    summary = play(4, "ring", 8, options=["--summary", "--mca", "pml_summary_rows", 3]).stderr
    assert len(re.findall(r"\d -> \d", summary)) == 3
    assert "and 1 more pairs" in summary and "and 1 more ranks" in summary


def test_totals_stay_exact_when_ranks_have_more_late_senders_than_they_report():
    summary = play(6, "all_late", 20, options=["--summary", "--mca", "pml_summary_rows", 1]).stderr
    assert "summary of 6 ranks" in summary and "30 messages" in summary
    assert "and 29 more pairs" in summary


@pytest.mark.parametrize(("asker", "words"), [(0, "leave out the ranks"), (1, "no effect here")])
def test_a_report_that_only_one_rank_asks_for_hangs_nobody(asker, words):
    programs = [["-n", 1, "env", f"TERN_MCA_pml_summary={int(rank == asker)}", SCENES, "ring", 8]
                for rank in (0, 1)]  # fmt: skip
    assert words in run(MPIRUN, *programs[0], ":", *programs[1]).stderr


# ---- The trace ----


def arrows_of(path):
    """The two slices of each arrow, having checked what a viewer needs of them."""
    events = json.loads(path.read_text(), parse_float=Decimal)["traceEvents"]
    lanes, ends = defaultdict(list), {"s": {}, "f": {}}
    for before, event in pairwise(events):
        if event["ph"] == "X":
            lanes[event["tid"]].append((event["ts"], event["ts"] + event["dur"]))
        elif event["ph"] in ends:
            assert before["tid"] == event["tid"] and event["id"] not in ends[event["ph"]]
            assert before["ts"] < event["ts"] < before["ts"] + before["dur"]
            ends[event["ph"]][event["id"]] = before
    for slices in lanes.values():
        assert all(first[1] < second[0] for first, second in pairwise(sorted(slices)))
    assert ends["s"].keys() == ends["f"].keys()
    return [(send, ends["f"][key]) for key, send in ends["s"].items()]


def check_ring(path, ranks, messages):
    arrows = arrows_of(path)
    assert sorted((send["pid"], send["args"]["tag"]) for send, _ in arrows) == [
        (rank, tag) for rank in range(ranks) for tag in range(messages)
    ]
    for send, receive in arrows:
        assert send["args"] == receive["args"] and send["ts"] < receive["ts"]
        assert send["name"] == f"send to {receive['pid']}"
        assert receive["name"] == f"receive from {send['pid']}"
    return arrows


@pytest.mark.parametrize(("ranks", "mode"), [(1, []), (3, []), (2, ["--no-buffering"])])
def test_each_send_has_an_arrow_to_its_own_receive(tmp_path, ranks, mode):
    play(ranks, "ring", 700, options=["--trace", tmp_path / "trace", *mode])
    check_ring(tmp_path / "trace", ranks, 700)


@pytest.mark.skipif(not shutil.which("mpiexec.hydra"), reason="mpiexec.hydra is not installed")
def test_arrows_point_forward_between_hosts_whose_clocks_differ():
    trace, twohost = BUILD / "test/mpi/mpit/hosts.json", SOURCE / "test/support/twohost"
    ahead = ["unshare", "--time", "--monotonic", 1000]
    if run(twohost, *ahead, "true", status=None).returncode:
        pytest.skip("cannot make hosts with clocks of their own")
    on_a = ["-n", 1, SCENES, "ring", 40]
    on_b = ["-n", 2, *ahead, SCENES, "ring", 40]
    hydra = ["mpiexec.hydra", "-hosts", "hostA:1,hostB:2", "-genv", "TERN_MCA_pml_trace_file"]
    run(twohost, *hydra, trace, *on_a, ":", *on_b)
    arrows = check_ring(trace, 3, 40)
    assert {send["args"]["transport"] for send, _ in arrows} == {"sm", "tcp"}
    assert max(receive["ts"] for _, receive in arrows) < 100e6
    trace.unlink()


@pytest.mark.parametrize(
    "limit",
    ["TERN_MCA_pml_trace_limit=100 exec", "trap '' XFSZ; prlimit --fsize=10000"],
    ids=["limit", "full disk"],
)
def test_a_trace_that_is_not_whole_says_so(tmp_path, limit):
    trace = tmp_path / "trace"
    limited = ["sh", "-c", f'{limit} "$@"', "-"]
    options = ["--trace", trace, "--mca", "btl", "self,tcp", "--mca", "btl_tcp_if_include", "lo"]
    ring = [SCENES, "ring", 700]
    done = run(MPIRUN, *options, "-n", 1, *ring, ":", "-n", 1, *limited, *ring)
    lost = json.loads(trace.read_text())["otherData"]["records_lost"]
    assert lost > 1200 and f"lacks {lost} sends" in done.stderr


def test_an_earlier_trace_stays_until_the_job_itself_has_a_new_one(tmp_path):
    trace, earlier = tmp_path / "trace", "earlier " * 100_000
    trace.write_text(earlier)
    mpirun = [MPIRUN, "-n", 2, "--trace", trace, RANK]
    run(*mpirun, "abort", 7, status=7)
    run(*mpirun, "system", f"{RANK} && {MPIRUN} -n 2 {RANK} && false", status=1)
    assert trace.read_text() == earlier
    run(*mpirun)
    assert json.loads(trace.read_text())["traceEvents"]


def test_a_hosts_name_is_escaped_and_kept_whole(tmp_path):
    confine = ["unshare", "--uts", *(["--map-root-user"] if os.getuid() else [])]
    if run(*confine, "true", status=None).returncode:
        pytest.skip("cannot make a UTS namespace")
    name = 'h"o\\st\u00e9\n\x1b'
    rename = "import os, socket, sys; _, name, *job = sys.argv; socket.sethostname(name); "
    rename += "os.execv(job[0], job)"
    job = [*confine, "python3", "-c", rename, name, MPIRUN, "-n", 2]
    run(*job, "--trace", tmp_path / "trace", RANK)
    events = json.loads((tmp_path / "trace").read_bytes())["traceEvents"]
    assert f"rank 1 ({name})" in [event.get("args", {}).get("name") for event in events]
    for scene in ("ring", "too_long"):
        report = run(*job, BUILD / "test/mpi/hangs/programs/stuck", scene, status=None).stderr
        assert "\\n\\x1b" in report and "\x1b" not in report


def test_a_trace_that_cannot_be_written_is_refused_at_once_or_reported(tmp_path):
    done = play(2, "safe", options=["--trace", tmp_path / "no/file"], status=None)
    assert done.returncode and not done.stdout and "no/file" in done.stderr
    assert "No space left" in play(2, "safe", options=["--trace", "/dev/full"]).stderr


# ---- No buffering ----


@pytest.mark.parametrize("scene", [("send_first", 0), ("send_first", 8), ("broadcast_first", 8)])
def test_a_program_that_relies_on_eager_sends_fails(scene):
    play(2, *scene)
    done = play(2, *scene, options=["--no-buffering", "--timeout", 1], status=None)
    assert done.returncode != 0 and re.search("deadlock|time", done.stderr)


@pytest.mark.parametrize("size", [0, 8, MIB])
def test_buffered_sends_and_collectives_need_no_eager_sends(size):
    assert play(4, "safe", size, options=["--no-buffering"]).stdout == "6\n"
