"""Every directory depends only on those below it, by its includes and by its calls."""

import pytest
from support import dependencies
from support.dependencies import between_directories, cycles, directory_of
from support.staged import BUILD, SOURCE

# What each layer may include besides itself. The PML sees no transport, only their interface.
BELOW = {
    "opal": (),
    "datatype": ("opal/",),
    "btl": ("opal/",),
    "bml": ("btl/", "datatype/", "opal/"),
    "pml": ("bml/", "btl/btl.h", "btl/ring.h", "datatype/", "opal/"),
    "ompi": ("pml/", "bml/backoff.h", "bml/survey.h", "datatype/", "opal/", "mpi.h"),
}

# One-sided communication is a client of the BML, beside the PML.
ALSO = {"ompi/osc": ("bml/", "btl/base/segment.h")}

# The directories of a layer, lowest first; "." is the layer's own. Those in one string are of equal
# rank, and do not depend on each other. A layer that is not listed only has to be free of cycles.
ORDER = {
    "opal": ["util", "sys", "param", "heap", "job accelerator"],
    "pml": ["base", "cancel", "match", "eager rndv", ".", "slots", "observe", "runtime"],
    "ompi": [
        "core",
        "group",
        "comm",
        "type",
        "request",
        "p2p coll mpit diagnosis",
        "construct",
        "topo io osc dpm",
        "runtime",
        "session",
        "api tools",
    ],
}


@pytest.fixture(scope="module")
def includes():
    return dependencies.includes(SOURCE)


@pytest.fixture(scope="module")
def calls():
    return dependencies.references(SOURCE, BUILD)


@pytest.fixture(params=["includes", "calls"])
def graph(request):
    return request.getfixturevalue(request.param)


def part_of(path):
    """The layer, and the directory just below it."""
    return (*directory_of(path).split("/"), ".")[:2]


@pytest.mark.parametrize("layer", BELOW)
def test_a_layer_includes_only_layers_below_it(includes, layer):
    files = [path for path in includes if path.startswith(f"{layer}/")]
    assert files
    for path in files:
        allowed = (f"{layer}/", "config.h", *BELOW[layer], *ALSO.get(directory_of(path), ()))
        for header in includes[path]:
            assert header.startswith(allowed) and ".." not in header, f"{path} includes {header}"


def test_a_layer_calls_no_layer_above_it(calls):
    rank = list(BELOW).index
    for path, needed in calls.items():
        for other in needed:
            assert rank(part_of(other)[0]) <= rank(part_of(path)[0]), f"{path} calls {other}"


@pytest.mark.parametrize("layer", ORDER)
def test_a_directory_depends_only_on_those_below_it(graph, layer):
    rank = {(layer, name): i for i, names in enumerate(ORDER[layer]) for name in names.split()}
    pairs = [
        (path, other)
        for path, needed in graph.items()
        for other in needed
        if part_of(path)[0] == part_of(other)[0] == layer and part_of(path) != part_of(other)
    ]
    assert pairs
    assert [(a, b) for a, b in pairs if rank[part_of(b)] >= rank[part_of(a)]] == []


def test_no_directories_include_each_other_in_a_cycle(includes):
    assert cycles(between_directories(includes)) == []


def test_no_call_cycle_crosses_a_directory(calls):
    assert dependencies.cycles_across_directories(calls) == []


def test_a_part_of_the_pml_keeps_its_state_to_itself(includes):
    uses = [
        (path, header)
        for path, headers in includes.items()
        for header in headers
        if header.startswith("pml/") and header.endswith("/state.h")
    ]
    assert uses
    assert [use for use in uses if directory_of(use[0]) != directory_of(use[1])] == []


def test_only_the_choice_of_transports_knows_one_by_name(includes):
    transports = ("btl/components.h", "btl/sm/", "btl/tcp/", "btl/ofi/", "btl/uct/", "btl/cuda/")
    knowing = {
        path
        for path, headers in includes.items()
        if not path.startswith("btl/") and any(name.startswith(transports) for name in headers)
    }
    # A port is no transport, but listens where tcp would.
    assert knowing <= {"bml/components.h", "bml/selection.c", "bml/witness.c", "bml/port_call.h"}


def test_the_objects_show_calls_between_all_layers(calls):
    """A tool that could not read the objects would find no cycle either."""
    seen = {(part_of(path)[0], part_of(other)[0]) for path in calls for other in calls[path]}
    assert seen >= {("ompi", "pml"), ("pml", "bml"), ("pml", "datatype"), ("btl", "opal")}


def test_only_a_cycle_that_leaves_its_directory_is_reported():
    graph = {"a/1": {"b/2"}, "b/2": {"a/3"}, "a/3": {"a/1", "c/4"}, "c/4": {"c/5"}, "c/5": {"c/4"}}
    assert dependencies.cycles_across_directories(graph) == [["a/1", "a/3", "b/2"]]
