"""Runs the scene that its argument names. Tests find a line by its comment."""
import asyncio
import gc
import json
import os
import sys
import threading
import tracemalloc
import zlib
from collections.abc import Iterator

kept: list[object] = []


class Store:
    def fill_é(self) -> None:
        kept.extend([bytes(367) for _ in range(5000)])  # small


def shrink() -> None:
    for _ in range(5000):
        block = bytearray(4000)
        del block[399:]  # shrunk
        kept.append(block)


def generate() -> Iterator[bytes]:
    for _ in range(1000):
        yield bytes(1967)  # generator


async def serve() -> None:
    await asyncio.sleep(0)
    kept.append(bytes(2_000_000))  # coroutine


def blocks() -> None:
    Store().fill_é()
    shrink()
    kept.extend(generate())
    kept.append(json.loads("[" + '"ab",' * 40000 + "0]"))  # library


def idle() -> None:
    print(tracemalloc.get_traced_memory()[0], flush=True)


def churn() -> object:
    return json.loads(json.dumps({"a": [1.5, 2.5], "b": {"c": "d"}}))


def recycle() -> None:
    """What is kept comes from the free lists, which churn() fills."""
    for i in range(50_000):  # counter
        kept.append({"name": str(i), "seen": [i, i + 1]})  # recycled
        if i % 3 == 0:
            churn()
    idle()


def tasks() -> None:
    thread = threading.Thread(target=lambda: asyncio.run(serve()))
    thread.start()
    thread.join()
    for number in range(20):
        exec(compile("kept.append(bytes(100000))", f"made{number}", "exec"))


def compress() -> None:
    noise = os.urandom(1 << 20)
    for _ in range(10):
        zlib.compress(noise)  # released


def collect() -> None:
    gc.disable()
    for generation in (0, 0, 2, 2, 2):
        gc.collect(generation)


def spin() -> None:
    while True:
        zlib.compress(bytes(1000))


def hazards() -> None:
    print(os.getpid(), flush=True)
    tracemalloc.start()
    Store().fill_é()
    tracemalloc.stop()
    kept.clear()
    if os.fork() == 0:
        Store().fill_é()
        os._exit(0)
    assert os.wait()[1] == 0
    for _ in range(3):
        threading.Thread(target=spin, daemon=True).start()


globals()[sys.argv[1]]()
if sys.argv[1] != "hazards":
    os._exit(0)  # shutdown would free what is kept
