"""Finds the test_*.py files and check-* scripts, and reads the settings that each declares.

A setting is a comment line at the left margin:

    # variants: default asan+    where it runs (default: default)
    # timeout: 300               in seconds
    # select asan: EXPRESSION    for pytest's -k, on that variant only
    # wrapper: test/PATH         a command to put before it
    # run by: SCRIPT             the runner leaves it to this script in the same directory

test/Makefile.mk finds the C programs.
"""

import re
import sys
from dataclasses import dataclass, field
from pathlib import Path

from .variants import VARIANTS

DEFAULT_SECONDS = 120
# It matches near misses too, so that they are refused instead of being taken for prose.
_SETTING = re.compile(r"^# ?((?:variant|timeout|select|wrapper|run.by)[\w ]{0,10}):(.*)", re.M)


@dataclass
class Settings:
    variants: list[str] = field(default_factory=lambda: ["default"])
    seconds: int = DEFAULT_SECONDS
    selections: dict[str, str] = field(default_factory=dict)
    wrapper: str = ""
    run_by: str = ""


def are_variants(names: list[str]) -> bool:
    return {name.removesuffix("+") for name in names} <= set(VARIANTS)


def read_settings(path: Path) -> Settings:
    settings = Settings()
    for key, value in _SETTING.findall(path.read_text()):
        match key.split(), value.split():
            case ["variants"], [_, *_] as names if are_variants(names):
                settings.variants = names
            case ["timeout"], [seconds] if seconds.isdigit():
                settings.seconds = int(seconds)
            case ["select", variant], [_, *_] if variant in VARIANTS and path.suffix == ".py":
                settings.selections[variant] = value.strip()
            case ["wrapper"], [wrapper]:
                settings.wrapper = wrapper
            case ["run", "by"], [script]:
                settings.run_by = script
            case _:
                sys.exit(f"{path}: '# {key}:{value}' is not a valid setting; see {__file__}")
    return settings


def find_scripts(source: Path) -> dict[Path, Settings]:
    paths = [*source.glob("test/**/test_*.py"), *source.glob("test/**/check-*")]
    return {path: read_settings(path) for path in sorted(paths)}
