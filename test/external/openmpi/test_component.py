"""The PML component, in Open MPI."""

# run by: check-component

import json
import os
import re
from pathlib import Path

import pytest
from host import (
    COMPONENT,
    DIRECTORY,
    OTHER,
    VARIABLES,
    home_with,
    job,
    launcher,
    need_two_hosts,
    tool,
)
from programs import cases_of, program
from support.staged import PREFIX, SOURCE, run

# Tern's own programs, less the cases that need MPI 4, or that test Tern's own MPI layer.
LEFT_OUT = {
    "mpi/p2p/cancel": "^$",
    "mpi/p2p/matching": "^$",
    "mpi/p2p/requests": "the_any_|the_some_|the_all_|each_status|generalized|free_function"
    "|freeing_may|before_it_detaches",
    "mpi/p2p/threads": "partitions",
    "mpi/p2p/traffic": "^$",
    "mpi/p2p/transfer": "denied",
    "external/openmpi/conduct": "^$",
}
ALONE = "only_a_type_with_gaps_is_translated_and_only_once"
VERBOSE = {"pml_tern_btl_base_verbose": 1}
CASES = {
    case: where
    for name, unwanted in LEFT_OUT.items()
    for case, where in cases_of(name, left_out=unwanted).items()
}


def run_case(case, **settings):
    name, ranks = CASES[case]
    return job(ranks, program(name), case, directory=DIRECTORY, **settings)


def failure(case="collectives_work", ranks=2, variables=None, **settings):
    command = [*launcher(ranks, **settings), program("external/openmpi/conduct"), case]
    done = run(*command, status=None, variables=VARIABLES | (variables or {}))
    assert done.returncode != 0
    assert not re.search("time limit|Segmentation", done.stdout + done.stderr)
    return done.stderr


@pytest.mark.parametrize("case", CASES)
def test_on_one_host(case):
    run_case(case)


@pytest.mark.parametrize(
    "case",
    [
        "random_traffic_matches_as_the_model_says",
        "threads_sends_are_each_cancelled_or_received",
        "finalize_ends_with_operations_that_nobody_wants",
    ],
)
def test_on_two_hosts(case):
    need_two_hosts()
    assert re.search(r"host[AB].*\btcp\b", run_case(case, across=True, **VERBOSE).stderr)


# Over TCP a cancel needs the peer's reply, so a request that was complete is pending again.
@pytest.mark.parametrize(
    "case",
    [
        "a_send_that_has_arrived_can_be_cancelled_between_its_neighbours",
        "a_persistent_request_starts_again_after_a_cancel",
    ],
)
def test_a_cancel_that_has_to_ask(case):
    run_case(case, pml_tern_btl="self,tcp")


# pt2pt and adapt start operations from the callbacks of others; rdma uses the host's transports.
@pytest.mark.parametrize("osc", ["sm", "rdma"] if OTHER else ["sm", "rdma", "pt2pt"])
def test_the_hosts_one_sided_component_works(osc):
    run_case("one_sided_calls_work", osc=osc)


def test_collectives_that_run_on_callbacks_work():
    done = run_case("collectives_work", coll_adapt_priority=100, coll_base_verbose=10)
    assert re.search("component available: adapt, priority: 100", done.stderr)


def test_finalize_needs_no_barrier_of_the_host():
    run_case("finalize_delivers_freed_sends", async_mpi_finalize=1)


def test_the_hosts_exchange_may_run_in_the_background():
    run_case("collectives_work", pmix_base_async_modex=1)


def test_a_program_runs_without_a_launcher():
    variables = VARIABLES | {"OMPI_MCA_pml": "tern", "OMPI_MCA_btl_tcp_if_include": "lo"}
    run(program("external/openmpi/conduct"), ALONE, variables=variables)


def test_it_is_chosen_only_by_name():
    command = [*launcher(1, pml="^ucx,cm"), program("external/openmpi/conduct"), "collectives_work"]
    assert "select: component ob1 selected" in run(*command, variables=VARIABLES).stderr


def test_a_variable_can_name_its_directory_instead(tmp_path):
    path = {"OMPI_MCA_mca_base_component_path": f"{COMPONENT.parent}:SYSTEM_DEFAULT"}
    command = [*launcher(1), program("external/openmpi/conduct"), "collectives_work"]
    done = run(*command, variables=VARIABLES | path | {"HOME": str(tmp_path)})
    assert "select: component tern selected" in done.stderr


def test_the_component_exports_only_itself():
    symbols = run("nm", "-D", "--defined-only", "-j", COMPONENT).stdout
    assert [name for name in symbols.split() if "asan" not in name] == ["mca_pml_tern_component"]


# ---- Parameters ----


def ompi_info(**variables):
    """The component's parameters, as ompi_info shows them."""
    if os.environ.get("TERN_SANITIZER_FLAGS"):
        pytest.skip("ompi_info cannot load a sanitized component")
    command = [tool("ompi_info"), "--param", "pml", "tern", "--parsable"]
    shown = run(*command, variables=VARIABLES | variables).stdout
    values = re.findall(r"^mca:pml:tern:param:pml_tern_(\w+):value:(.*)", shown, re.M)
    return {name: value.strip('"') for name, value in values}


def test_ompi_info_shows_every_parameter_with_its_default():
    command = ["env", "-u", "TERN_MCA_mpi_shared_heap", PREFIX / "bin/tern_info", "--parameters"]
    shown = run(*command, variables=VARIABLES).stdout
    defaults = re.findall(r"^ *(\w+) = (.*) \(default\)$", shown, re.M)
    assert len(defaults) > 20
    engines = {name.removeprefix("pml_ob1_"): value for name, value in defaults}
    del engines["mpi_comm_allgather_limit"]  # the library's own: the host makes the communicators
    del engines["mpi_connect_timeout"]  # and keeps the ports
    for name in ("mpi_alloc_mem_shared", "mpi_shared_heap", "mpi_shared_heap_threshold"):
        del engines[name]  # and the host serves MPI_Alloc_mem
    engines = {name: value for name, value in engines.items() if not name.startswith("coll_")}
    assert ompi_info() == engines  # the host runs its own collectives


def test_the_hosts_parameters_are_not_terns_except_the_rules_for_networks():
    shown = ompi_info(
        OMPI_MCA_btl="self,tcp",
        OMPI_MCA_pml_ob1_free_list_inc="7",
        OMPI_MCA_btl_tcp_if_include="lo",
        TERN_MCA_btl_sm_eager_limit="1k",
        TERN_MCA_pml_ob1_protocol="get",
        OMPI_MCA_pml_tern_protocol="put",
    )
    names = ["btl", "free_list_inc", "btl_tcp_if_include", "btl_sm_eager_limit", "protocol"]
    assert [shown[name] for name in names] == ["", "256", "lo", "1k", "put"]


def test_mca_sets_terns_transports_apart_from_the_hosts():
    done = run_case("collectives_work", pml_tern_btl="self,tcp", btl="self,vader", **VERBOSE)
    assert re.search(r"rank 1.*\btcp\b", done.stderr)
    assert not re.search(r"rank 1.*\bsm\b", done.stderr)
    done = run_case("collectives_work", btl="self,vader", **VERBOSE)
    assert re.search(r"rank 1.*\bsm\b", done.stderr)


def test_a_bad_value_is_refused_by_its_name():
    assert re.search('pml_tern_protocol is "fast".*one of', failure(pml_tern_protocol="fast"))


def test_a_value_that_fails_later_is_traced_to_its_name():
    assert "(btl is from pml_tern_btl)" in failure(ranks=1, pml_tern_btl="pigeon")


def test_a_peer_out_of_reach_is_an_error_in_words():
    assert "no transport reaches rank" in failure(pml_tern_btl="self")


def test_a_parameter_that_can_have_no_effect_says_so():
    done = run_case("collectives_work", pml_tern_pml_stall_timeout=5)
    assert set(re.findall(r"(\w+) has no effect", done.stderr)) == {"pml_tern_pml_stall_timeout"}


def test_the_summary_and_the_trace_tell_the_programs_messages_from_the_hosts(tmp_path):
    trace = tmp_path / "trace.json"
    case = "any_tag_never_matches_a_collectives_message"
    done = run_case(case, pml_tern_pml_summary=1, pml_tern_pml_trace_file=trace)
    total, internal = re.findall(r"(\d+) messages .* of which (\d+) ", done.stderr)[0]
    assert int(total) - int(internal) == 1
    assert {event["pid"] for event in json.loads(trace.read_text())["traceEvents"]} == {0, 1}


# ---- Modules ----

needs_ofi = pytest.mark.skipif(
    not (PREFIX / "lib/tern/tern_btl_ofi.so").exists(), reason="the ofi module was not built"
)


@needs_ofi
def test_a_job_loads_no_module_that_it_does_not_use():
    loaded = job(1, "env", "LD_DEBUG=files", program("external/openmpi/conduct"), ALONE).stderr
    assert "mca_pml_tern.so" in loaded
    assert "tern_btl_" not in loaded


@needs_ofi
def test_mca_sets_the_parameters_of_a_module_that_is_used():
    ofi = {"btl": "self,ofi", "btl_ofi_provider_include": "tcp", "btl_ofi_domain_include": "lo"}
    settings = {f"pml_tern_{name}": value for name, value in ofi.items()}
    done = run_case("collectives_work", **settings, **VERBOSE)
    assert re.search(r"rank 1.*\bofi\b", done.stderr)
    words = failure(**settings, pml_tern_btl_ofi_eager_limit="much")
    assert 'pml_tern_btl_ofi_eager_limit is "much"' in words


# ---- The other series ----


@pytest.mark.skipif(not OTHER, reason="only `test/external/openmpi/run 5.0` has both series")
def test_the_component_for_4_1_is_refused_by_5_0(tmp_path):
    component = Path(os.environ["TERN_FOR_DEBIAN"], "lib/tern/openmpi-4.1", COMPONENT.name)
    words = failure(variables=home_with(component, tmp_path))
    assert "built for Open MPI v4.1.x and cannot work in Open MPI v5.0." in words


@pytest.mark.skipif(not OTHER, reason="only `test/external/openmpi/run 5.0` has both series")
def test_the_component_for_5_0_is_refused_by_4_1(tmp_path):
    run("mpicc.openmpi", SOURCE / "examples/ring.c", "-o", tmp_path / "ring")
    command = ["mpirun.openmpi", *launcher(2)[1:], tmp_path / "ring"]
    done = run(*command, variables=VARIABLES, status=1)
    assert "built for Open MPI v5.0.x and cannot work in Open MPI v4.1." in done.stderr
