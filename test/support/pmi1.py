"""How the PMI-1 client lays out what it publishes, for mock servers."""

import base64
import struct

CHUNK = 576


def blob(values: dict[str, str]) -> bytes:
    return b"".join(
        key.encode() + struct.pack("!xI", len(value)) + value.encode()
        for key, value in values.items()
    )


def encode(data: bytes, is_last: bool = True) -> str:
    return ("z" if is_last else "m") + base64.b64encode(data).decode().rstrip("=")


def decode(text: str) -> bytes:
    return base64.b64decode(text[1:] + "==")


def chunks(key: str, rank: int, data: bytes) -> dict[str, str]:
    return {
        f"{key}-{rank}-{at // CHUNK}": encode(data[at : at + CHUNK], at + CHUNK >= len(data))
        for at in range(0, len(data) or 1, CHUNK)
    }
