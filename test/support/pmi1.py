"""A mock PMI-1 server, and how the client lays out what it publishes."""

import base64
import socket
import struct
import threading

CHUNK = 576
BARRIER_SECONDS = 60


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


def serve(
    connection: socket.socket, size: int, store: dict[str, str], barrier: threading.Barrier
) -> list[str]:
    """Answers one rank until it ends. Returns the keys that it asked for."""
    asked = []
    for line in connection.makefile():
        request = dict(field.split("=", 1) for field in line.split())
        match request["cmd"]:
            case "init":
                reply = "response_to_init"
            case "get_my_kvsname" | "get_appnum" | "get_universe_size":
                reply = f"{request['cmd'][4:]} kvsname=mock appnum=0 size={size}"
            case "put":
                store[request["key"]] = request["value"]
                reply = "put_result"
            case "barrier_in":
                barrier.wait(BARRIER_SECONDS)
                reply = "barrier_out"
            case "get":
                asked.append(request["key"])
                value = store.get(request["key"])
                reply = f"get_result value={value}" if value is not None else "get_result rc=1"
            case "finalize":
                reply = "finalize_ack"
            case _:
                break
        connection.sendall(f"cmd={reply}\n".encode())
    return asked
