"""The MPI libraries that are set side by side: how each is installed, built for and run."""

import os
import shutil
import signal
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

HERE = Path(__file__).resolve().parent
LAUNCH_SECONDS = 300
PACKAGES = {
    "ompi5": ["openmpi=5", "ucx"],
    "mpich5": ["mpich=5"],
    "mvapich": ["mvapich=4"],
    "impi": ["impi_rt"],
}
EVERYONES_VARIABLES = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_CC": "gcc",
    "MPICH_CC": "gcc",
    "OMPI_MCA_btl_tcp_if_include": "lo",
    "UCX_NET_DEVICES": "lo",
    "FI_TCP_IFACE": "lo",
}


@dataclass(frozen=True)
class Library:
    name: str
    prefix: Path
    variables: dict[str, str] = field(default_factory=dict)
    # Intel's package has no header or wrapper, but it has MPICH's ABI.
    header_from: Path | None = None

    def build(self, directory: Path, source: str = "tern_bench.c") -> None:
        lib = self.prefix / "lib"
        command = [str(HERE / source), "-O2", "-w", "-o", str(directory / self.name)]
        if self.header_from:
            command = ["gcc", f"-I{self.header_from}/include", *command, f"-L{lib}", "-lmpi"]
        else:
            command = [str(self.prefix / "bin/mpicc"), *command]
        environment = os.environ | EVERYONES_VARIABLES
        subprocess.run([*command, f"-Wl,-rpath,{lib}"], env=environment, check=True)

    def run(self, directory: Path, arguments: list[str]) -> str:
        """What the benchmark prints on two ranks, each bound to a core."""
        launcher = [str(self.prefix / "bin/mpiexec"), "-n", "2"]
        if not self.header_from:  # Intel MPI binds unasked.
            launcher += ["--bind-to", "core"]
        return self.launch(launcher, directory, arguments)

    def launch(self, launcher: list[str], directory: Path, arguments: list[str]) -> str:
        """What the program prints. If it fails, this process ends."""
        with subprocess.Popen(
            [*launcher, str(directory / self.name), *arguments],
            env=os.environ | EVERYONES_VARIABLES | self.variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        ) as job:
            try:
                output, errors = job.communicate(timeout=LAUNCH_SECONDS)
            except subprocess.TimeoutExpired:
                sys.exit(f"{self.name} did not end within {LAUNCH_SECONDS} s")
            finally:
                if job.poll() is None:
                    os.killpg(job.pid, signal.SIGTERM)
        if job.returncode != 0:
            wrong = "".join(line for line in output.splitlines(True) if "Fail" in line)
            sys.exit(f"{self.name} ended with status {job.returncode}:\n{wrong}{errors}")
        return output


def peers_folder() -> Path:
    cache = Path.home() / ".cache/mpi-peers"
    usual = cache if cache.is_dir() else HERE.parents[1] / "downloads/mpi-peers"
    return Path(os.environ.get("MPI_PEERS", usual)).resolve()


def install(prefix: Path) -> None:
    if (prefix / "bin/mpiexec").exists():
        return
    if not shutil.which("micromamba"):
        sys.exit("The other libraries come from conda-forge, which takes micromamba on PATH")
    print(f"Installing {prefix}", file=sys.stderr)
    create = ["micromamba", "create", "-qy", "-p", str(prefix), "-c", "conda-forge"]
    subprocess.run([*create, *PACKAGES[prefix.name]], stdout=sys.stderr, check=True)


def tern(prefix: Path, tcp: bool) -> Library:
    return Library("Tern", prefix, {"TERN_MCA_btl": "self,tcp"} if tcp else {})


def peers(tcp: bool) -> list[Library]:
    """Each with its default settings, but for those that choose the transport."""
    ompi, mpich, mvapich, intel = (peers_folder() / name for name in PACKAGES)
    ob1 = {"OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,tcp" if tcp else "self,sm"}
    ucx = {"OMPI_MCA_pml": "ucx", "OMPI_MCA_pml_ucx_tls": "any", "OMPI_MCA_pml_ucx_devices": "any"}
    fabric = {"FI_PROVIDER": "tcp"} if tcp else {}
    no_shm = {"MPIR_CVAR_NOLOCAL": "1", "MPIR_CVAR_CH4_NETMOD": "ofi"} if tcp else {}
    impi = {"I_MPI_ROOT": str(intel), "I_MPI_FABRICS": "ofi" if tcp else "shm"}
    return [
        Library("ob1", ompi, ob1),
        Library("UCX", ompi, ucx | ({"UCX_TLS": "tcp,self"} if tcp else {})),
        Library("MPICH", mpich, fabric | no_shm),
        *([] if tcp else [Library("MVAPICH", mvapich)]),
        Library("Intel", intel, fabric | impi, header_from=mpich),
    ]
