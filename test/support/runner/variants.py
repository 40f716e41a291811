"""The build variants that Tern is tested in."""

from dataclasses import dataclass
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[3]


@dataclass(frozen=True)
class Variant:
    name: str
    sanitizers: str = ""
    threaded_only: bool = False

    @property
    def build(self) -> Path:
        return SOURCE / "build-test" / self.name

    @property
    def prefix(self) -> Path:
        return self.build / "stage"

    @property
    def flags(self) -> str:
        if not self.sanitizers:
            return ""
        return f"-fsanitize={self.sanitizers} -fno-sanitize-recover=all -fno-omit-frame-pointer"

    @property
    def configure_arguments(self) -> list[str]:
        if not self.sanitizers:
            return ["--enable-werror", "CFLAGS=-O2 -g1"]
        return ["--disable-lto", f"CFLAGS=-O1 -g1 {self.flags}"]

    @property
    def variables(self) -> dict[str, str]:
        """What every test finds in its environment."""
        return {
            "TERN_SOURCE": str(SOURCE),
            "TERN_BUILD": str(self.build),
            "TERN_PREFIX": str(self.prefix),
            "TERN_VARIANT": self.name,
            "TERN_SANITIZER_FLAGS": self.flags,
            "CMOCKA_MESSAGE_OUTPUT": "TAP",
            "PYTHONDONTWRITEBYTECODE": "1",
            # Tests ask for more memory than exists, to see it refused.
            "ASAN_OPTIONS": "allocator_may_return_null=1",
            "UBSAN_OPTIONS": "print_stacktrace=1",
            "TSAN_OPTIONS": "allocator_may_return_null=1 halt_on_error=1 atexit_sleep_ms=0",
        }


VARIANTS = {
    variant.name: variant
    for variant in (
        Variant("default"),
        Variant("asan", "address,undefined"),
        Variant("tsan", "thread", threaded_only=True),
    )
}
