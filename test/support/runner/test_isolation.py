"""The settings of the person who runs the tests must not reach them."""

import json

from support.runner import process
from support.staged import PREFIX


def test_the_runner_hides_the_users_files_and_variables(tmp_path, monkeypatch):
    (tmp_path / ".tern").mkdir()
    for name in (".tern/mca-params.conf", "tern-mca-params.conf", "tune"):
        (tmp_path / name).write_text("btl_tcp_links = 2")
    hidden = {
        "TERN_TUNE": tmp_path / "tune",
        "TERN_SYSCONFDIR": tmp_path,
        "TERN_MCA_btl": "self",
        "OMPI_MCA_btl_base_verbose": 1,
        "TERN_LAUNCHER": "srun",
        "TERN_CC": "false",
        "MPIEXEC_TIMEOUT": 1,
        "PMI_SIZE": 2,
        "SLURM_JOB_ID": 1,
    }
    kept = {"HOME": tmp_path, "TERN_FUZZ_SECONDS": 1}
    for name, value in (hidden | kept | {"TERN_USERCONFDIR": tmp_path / ".tern"}).items():
        monkeypatch.setenv(name, str(value))

    seen = {line.split("=")[0] for line in process.run(["env"], tmp_path, 60).output.splitlines()}
    assert seen & {*hidden, *kept} == set(kept)
    ending = process.run([PREFIX / "bin/tern_info", "--json", "--parameters"], tmp_path, 60)
    parameters = json.loads(ending.output)["parameters"]
    assert {parameter["source"] for parameter in parameters.values()} == {"default"}
