"""tern_info."""

import json
import os
import re

import pytest
from support.staged import BUILD, LIBRARY, PREFIX, run

TERN_INFO = PREFIX / "bin/tern_info"
LIMIT = "btl_sm_eager_limit"


def facts(*flags, **options):
    return json.loads(run(TERN_INFO, "--json", *flags, **options).stdout.encode("latin-1"))


def test_the_text_has_every_part_and_all_that_the_json_has():
    text, whole = run(TERN_INFO).stdout, facts()
    assert text.startswith(f"Tern {whole['version']}\n")
    assert all(fact in text for fact in whole["build"].values())
    assert f"{sum(whole['functions'].values())} of the ABI's {len(whole['functions'])}" in text
    for name, transport in whole["transports"].items():
        assert re.search(rf"{name} +{'' if transport['available'] else 'un'}available", text)
        assert transport["reason"] in text
    for name, parameter in whole["parameters"].items():
        assert f"{name} = {parameter['text']} ({parameter['source']})" in text
        assert parameter["help"] and parameter["help"] in text


def test_the_build_is_this_one():
    build, configuration = facts("--build")["build"], (BUILD / "config.h").read_text()
    assert f"--prefix={PREFIX}" in build["configure"]
    assert build["system_file"] == f"{PREFIX}/etc/tern-mca-params.conf"
    for library in ("pmix", "hwloc"):
        assert (build[library] == "yes") == (f"#define HAVE_{library.upper()}" in configuration)


def test_the_functions_are_the_librarys():
    functions = facts("--functions")["functions"]
    assert set(functions) == set(re.findall(r" P(MPI_\w+)", run("nm", "-D", LIBRARY).stdout))
    assert functions["MPI_Send_c"] and not functions["MPI_Abi_set_fortran_info"]
    assert re.search("MPI_Abi_set_fortran_info +not offered", run(TERN_INFO, "--functions").stdout)


def test_each_transport_says_why_it_is_not_used():
    settings = {"btl": "^sm", "btl_ofi_provider_include": "moon", "btl_uct_library_dir": "/absent"}
    settings["accelerator"] = "null"
    variables = {f"TERN_MCA_{name}": value for name, value in settings.items()}
    transports = facts("--transports", variables=variables)["transports"]
    assert transports["self"] == {"available": True, "selected": True, "reason": ""}
    assert transports["sm"]["available"] and not transports["sm"]["selected"]
    assert "parameter btl" in transports["sm"]["reason"]
    assert not transports["cuda"]["available"] and "accelerator" in transports["cuda"]["reason"]
    for name, words in (("ofi", "btl_ofi_provider_include"), ("uct", "/absent")):
        built = (PREFIX / f"lib/tern/tern_btl_{name}.so").exists()
        assert not transports[name]["available"]
        assert (words if built else "not built") in transports[name]["reason"]


def test_with_no_network_interface_tcp_says_so():
    confine = ["unshare", "--net", *(["--map-root-user"] if os.getuid() else [])]
    if run(*confine, "true", status=None).returncode:
        pytest.skip("cannot make a network namespace")
    text = run(*confine, TERN_INFO, "--transports").stdout
    assert re.search("sm +available\n", text) and re.search("tcp +unavailable: .*interface", text)


def test_json_has_typed_values_and_survives_any_text():
    odd = 'a"\\\t\né'
    variables = {f"OMPI_MCA_{LIMIT}": "8k", "TERN_MCA_btl_tcp_if_include": odd + "\udcff"}
    variables["TERN_MCA_pml_ob1_protocol"] = "COPY"
    parameters = facts("--parameters", variables=variables)["parameters"]
    expected = {"value": 8192, "text": "8k", "source": f"OMPI_MCA_{LIMIT}", "max": 1 << 30}
    assert expected.items() <= parameters[LIMIT].items()
    assert parameters["pml_ob1_protocol"]["value"] == "copy"
    assert parameters["btl_tcp_if_include"]["value"] == odd + "\ufffd"


def test_the_reference_has_the_tables_defaults():
    page = run(TERN_INFO, "--markdown", variables={f"TERN_MCA_{LIMIT}": "1"}).stdout
    parameter = facts(LIMIT)["parameters"][LIMIT]
    assert f"| `{LIMIT}` | `32k` | 0 to 1g | {parameter['help']} |" in page


def test_mistakes_are_reported():
    assert "lots" in run(TERN_INFO, LIMIT, variables={f"TERN_MCA_{LIMIT}": "lots"}, status=1).stderr
    assert "is unknown" in run(TERN_INFO, LIMIT, variables={"TERN_MCA_moon": "1"}).stderr
    assert "moon" in run(TERN_INFO, "moon", status=1).stderr
    assert "btl_sm" in run(TERN_INFO, "--value", "btl_sm", status=1).stderr
    assert "Usage" in run(TERN_INFO, "--moon", status=2).stderr
    assert "needs NAME" in run(TERN_INFO, "--value", status=2).stderr
    assert "/absent" in run(TERN_INFO, "--tune", "/absent", "--functions", status=1).stderr
    assert "No space" in run("sh", "-c", f"{TERN_INFO} --functions >/dev/full", status=1).stderr


def test_the_parameters_of_the_first_release_remain():
    released = {
        "pml_ob1_": "protocol unexpected_budget recv_pipeline_depth rdma_chunk rdma_min_block "
        "free_list_inc",
        "mpi_": "spin_microseconds yield_microseconds yield_when_idle",
        "": "btl btl_base_module_path btl_base_verbose btl_base_timeout btl_self_eager_limit",
        "btl_sm_": "eager_limit ring_size max_send_size single_copy_mechanism",
        "btl_tcp_": "if_include if_exclude links disable_family port_min_v4 port_range_v4 "
        "port_min_v6 port_range_v6 eager_limit sndbuf rcvbuf",
    }
    names = {prefix + name for prefix, rest in released.items() for name in rest.split()}
    assert names <= set(facts("--parameters")["parameters"])


def test_all_prints_every_part_in_full():
    parts = ["--build", "--functions", "--transports", "--parameters"]
    text = run(TERN_INFO, "--all").stdout
    assert text == run(TERN_INFO, *parts).stdout == run(TERN_INFO, "-a").stdout
    assert "MPI_Abi_set_fortran_info" in text and LIMIT in text


def test_options_may_come_in_any_order_and_take_a_value_after_an_equals_sign(tmp_path):
    (tmp_path / "file").write_text(f"{LIMIT} = 8k")
    for flags in ([f"--value={LIMIT}"], [LIMIT, "--value"]):
        assert run(TERN_INFO, *flags, f"--tune={tmp_path}/file").stdout == "8k\n"


def test_a_bad_argument_is_named():
    for *before, culprit in (["-x"], ["--json=1"], ["--tune"], ["btl", "pml"]):
        assert f"'{culprit}'" in run(TERN_INFO, *before, culprit, status=2).stderr


def test_the_fault_in_an_option_is_named():
    for option, words in [
        ("--t", "ambiguous option '--t'"),
        ("--json=1", "'--json=1': this option takes no value"),
        ("--all=1", "'--all=1': this option takes no value"),
        ("--tune", "a value must follow '--tune'"),
        ("--moon", "unknown option '--moon'"),
        ("-xa", "unknown option '-x'"),
    ]:
        assert words in run(TERN_INFO, option, status=2).stderr
