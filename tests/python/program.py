"""Runs the scene that its argument names. Tests find a line by its comment."""
import asyncio
import ctypes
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


class Callback:
    def __init__(self, name: str) -> None:
        self.name = name

    def __repr__(self) -> str:
        return self.name

    def __call__(self, phase: str, details: dict[str, int]) -> None:
        print(self.name, phase, details["generation"], flush=True)
        if self.name == "leaves":
            gc.callbacks.remove(self)
        if self.name == "fails":
            raise ValueError(phase)


def recurse(chain: object) -> None:
    recurse([chain, [], [], []])


def is_ours(function: object) -> bool:
    return repr(function).startswith("<built-in method memgc")


def own_deallocator_stays() -> bool:
    """Wraps the tp_dealloc of slices, as another tool might."""
    signature = ctypes.PYFUNCTYPE(None, ctypes.c_void_p)
    slot = ctypes.c_size_t.from_address(id(slice) + 48)
    before = slot.value
    wrapper = signature(signature(before))
    slot.value = address = ctypes.cast(wrapper, ctypes.c_void_p).value or 0
    slice(1, 2)
    after, slot.value = slot.value, before
    return after == address


def look_around() -> None:
    """Prints what a program might notice of memgc."""
    print(gc.callbacks, [item for item in gc.get_objects()
                         if type(item) is type(len) and is_ours(item)])
    print([own_deallocator_stays()])
    gc.disable()
    gc.callbacks.extend(map(Callback, ["fails", "leaves", "next", "last"]))
    gc.collect()
    gc.callbacks.clear()
    gc.collect()
    gc.enable()
    gc.set_threshold(1, 10**6)
    try:
        recurse(None)
    except RecursionError:
        gc.set_threshold(10**6)
    lists: object = None
    dicts: object = None
    for _ in range(100_000):
        lists, dicts = [lists], {"next": dicts}
    del lists, dicts  # without a guard, this overflows the stack
    sys.stdout.flush()


GUEST = """import gc, zlib
gc.disable()
def make(): return {"id": None}
def keep():
    for _ in range(10_000):
        make()
        yield {"id": None}
kept = list(keep())
packed = zlib.decompress(zlib.compress(bytes(4_000_000)), bufsize=4_000_000)
for _ in range(3): gc.collect()
"""


def guests() -> None:
    """From 3.12, each of these interpreters has its own GIL."""
    gc.disable()
    is_old = sys.version_info < (3, 13)
    module = __import__("_xxsubinterpreters" if is_old else "_interpreters")
    code = f"exec(compile({GUEST!r}, 'guest', 'exec'))"
    kept.extend(module.create() for _ in range(3))
    threads = [threading.Thread(target=module.run_string, args=(guest, code))
               for guest in kept]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    module.destroy(kept.pop())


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
