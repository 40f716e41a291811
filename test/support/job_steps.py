"""Writing the steps of test/tools/job_steps.c."""

from support.staged import BUILD

STEPS = BUILD / "test/tools/job_steps"
FAMILY = BUILD / "test/tools/programs/family"


def program(count: int, *words: object, command: object = STEPS, **info: object) -> list[object]:
    keys = [f"{key}={value}" for key, value in info.items()]
    return ["[", count, *keys, "--", command, *words, "]"]


def spawn(count: int, *words: object, **info: object) -> list[object]:
    return ["spawn", *program(count, *words, **info)]
