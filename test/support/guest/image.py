"""What a guest boots: Debian's kernel, kept in downloads/, and an initial file system."""

import fcntl
import lzma
import platform
import re
import shutil
import subprocess
import tempfile
import zlib
from pathlib import Path

HERE = Path(__file__).resolve().parent
SOURCE = HERE.parents[2]
PACKAGES = "qemu-system-x86 busybox-static ibverbs-providers ibverbs-utils iproute2 kmod".split()
MODULES = """
    virtio_pci virtio_console virtio_net 9pnet_virtio 9p overlay dummy crc32_generic rdma_rxe
    ib_uverbs rdma_ucm
""".split()
# Parts of the kernel's start-up that are slow under emulation, and that no test needs.
NEEDLESS_CALLS = """
    tracer_init_tracefs trace_eval_init ftrace_check_for_weak_functions init_kprobe_trace
    load_system_certificate_list i8042_init slab_sysfs_init
""".split()
XZ_MAGIC = b"\xfd7zXZ\0"


class UnavailableError(Exception):
    pass


def _output_of(*command: str | Path, directory: Path | None = None) -> str:
    done = subprocess.run(command, cwd=directory, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise UnavailableError(f"{command[0]} failed: {' '.join(done.stderr.split())}")
    return done.stdout


def _unpacked(kernel: bytes) -> bytes:
    """A guest takes seconds to unpack its own kernel."""
    start = kernel.find(XZ_MAGIC + b"\0\x01")
    return lzma.LZMADecompressor().decompress(kernel[start:]) if start >= 0 else kernel


def _fetch(scratch: Path) -> Path:
    if not _output_of("apt-cache", "policy", "linux-image-amd64"):
        _output_of("apt-get", "-qq", "update")
    needs = _output_of("apt-cache", "depends", "linux-image-amd64")
    _output_of("apt-get", "download", *re.findall(r"Depends: (linux\S+)", needs), directory=scratch)
    root, made = scratch / "root", scratch / "made"
    for package in scratch.glob("*.deb"):
        _output_of("dpkg", "-x", package, root)
    kernel = next(root.glob("boot/vmlinuz-*"))
    version = kernel.name.removeprefix("vmlinuz-")
    (made / "modules").mkdir(parents=True)
    (made / "kernel").write_bytes(_unpacked(kernel.read_bytes()))
    _output_of("/sbin/depmod", "-b", root, version)
    plan = _output_of("/sbin/modprobe", "-d", root, "-S", version, "--show-depends", "-a", *MODULES)
    for order, path in enumerate(dict.fromkeys(re.findall(r"^insmod (\S+)", plan, re.M))):
        # Checking a module's types and signature takes longer than loading it.
        copy = made / f"modules/{order:02}-{Path(path).name}"
        _output_of("objcopy", "--remove-section=.BTF", path, copy)
    return made


def prepare() -> Path:
    """The directory that has the kernel and its modules. It appears whole or not at all."""
    if platform.machine() != "x86_64" or not shutil.which("apt-get"):
        raise UnavailableError("that takes Debian on x86-64")
    _output_of(SOURCE / "contrib/install-packages", *PACKAGES)
    kept = SOURCE / f"downloads/soft-roce-{zlib.crc32(' '.join(MODULES).encode()):08x}"
    kept.parent.mkdir(exist_ok=True)
    with open(f"{kept}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not kept.exists():
            with tempfile.TemporaryDirectory(dir=kept.parent) as scratch:
                _fetch(Path(scratch)).rename(kept)
    return kept


def write_initrd(kernel: Path, job: str, scratch: Path) -> None:
    """Writes scratch/initrd, in which hostA runs the shell script `job`."""
    root = scratch / "initial"
    shutil.copytree(kernel / "modules", root / "modules")
    for program in ("/bin/busybox", HERE / "init", HERE / "serve"):
        shutil.copy(program, root)
    (root / "job").write_text(job)
    (root / "agent").symlink_to(HERE / "agent")
    names = "".join(f"{path.relative_to(root)}\n" for path in sorted(root.rglob("*")))
    with (scratch / "initrd").open("wb") as initrd:
        archive = ["/bin/busybox", "cpio", "-o", "-H", "newc"]
        subprocess.run(archive, cwd=root, input=names.encode(), stdout=initrd, check=True)
