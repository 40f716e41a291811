"""model.c on several hosts, where mapped ranks and guests use one window at once."""

# variants: default asan tsan
# select asan: AABB
# select tsan: threads

import os

import pytest
from support.placed import run_placed
from support.staged import BUILD

MODEL = BUILD / "test/mpi/osc/model"
RDMA = {"TERN_MCA_pml_ob1_protocol": "get", "TERN_MCA_pml_ob1_rdma_min_block": "64"}


def run_model(case, placement, windows, variables):
    """Each placement has windows of its own, and TERN_TEST_SEED changes them all."""
    seed = int(os.environ.get("TERN_TEST_SEED", "1"), 0) + int(placement, 36)
    if os.environ["TERN_VARIANT"] != "default":
        windows //= 2
    chosen = {"TERN_TEST_SEED": str(seed), "TERN_TEST_WINDOWS": str(windows)}
    run_placed(placement, [MODEL, case], variables | chosen, 100)


@pytest.mark.parametrize("placement", ["AABB", "ABAB", "AAB"])
def test_epochs_match_a_serial_model(placement):
    variables = RDMA if placement == "ABAB" else {}
    run_model("epochs_match_a_serial_model", placement, 24, variables)


@pytest.mark.parametrize("placement", ["ABA"])
def test_epochs_of_threads_match_a_serial_model(placement):
    run_model("epochs_of_threads_match_a_serial_model", placement, 12, {})
