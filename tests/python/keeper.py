"""Keeps objects of each built-in type, among temporaries of that type.

Each type's code has the type's name for its file. The program makes the file
`ready`, waits for `go`, writes each type's bytes to counted.json, and waits
for `stop`. A worker does all that, while the main thread waits for good.
"""
import contextvars
import gc
import json
import os
import sys
import threading
import time
import warnings
from collections.abc import AsyncIterator
from typing import Any

BYTES_OF_EACH = 400_000

EXPRESSIONS = {
    "dict": "{'id': None}",
    "empty dict": "{}",
    "grown dict": "{'a': 1, **six}",
    "list": "[one, one]",
    "empty list": "[]",
    "float": "half * half",
    "complex": "complex(half, half)",
    "int": "thousand * thousand",
    "str": "word + word",
    "bytes": "octets + octets",
    "set": "{one}",
    "slice": "slice(one, one)",
    "bound method": "thing.method",
    "built-in method": "word.upper",
    "range": "range(one)",
    "range iterator": "iter(numbers)",
    "list iterator": "iter(items)",
    "tuple iterator": "iter(pair)",
    "context": "copy_context()",
    "async generator value": "generator.asend(None)",
    **{f"tuple of {size}": f"({'one, ' * size})" for size in range(1, 22)},
}

# Line 2 keeps nothing, and line 6 keeps all.
CODE = """def parse():
    return {0}, {0}
def keep(kept, places):
    for place in places:
        parse()
        kept[place] = {0}
"""


class Thing:
    def method(self) -> None:
        pass


async def generate() -> AsyncIterator[None]:
    yield


NAMES = dict(one=1, thousand=1000, half=0.5, word="word", octets=b"word",
             thing=Thing(), numbers=range(9), items=[1], pair=(1, 2),
             six=dict.fromkeys("abcdef"), generator=generate(),
             copy_context=contextvars.copy_context)


def size_of(item: object) -> int:
    """In whole words, as memgc counts."""
    return -(-sys.getsizeof(item) // 8) * 8


def wait_for(name: str) -> None:
    while not os.path.exists(name):
        time.sleep(0.01)


def blocks_kept_for_reuse() -> int:
    gc.collect()
    before = sys.getallocatedblocks()
    [(number / 2, [], {}) for number in range(50)]
    return sys.getallocatedblocks() - before


def work() -> None:
    jobs = []
    for name, expression in EXPRESSIONS.items():
        scope: dict[str, Any] = dict(NAMES)
        exec(compile(CODE.format(expression), name, "exec"), scope)
        count = BYTES_OF_EACH // size_of(scope["parse"]()[0])
        jobs.append((name, scope["keep"], [None] * count, list(range(count))))
    open("ready", "w").close()
    wait_for("go")
    for number, (_, keep, kept, places) in enumerate(jobs):
        if number % 8 == 7:
            gc.collect()  # Python starts its free lists anew
        keep(kept, places)
    with open("counting", "w") as file:
        json.dump({name: sum(map(size_of, kept))
                   for name, _, kept, _ in jobs}, file)
    os.rename("counting", "counted.json")
    wait_for("stop")
    with open("reusable", "w") as file:
        print(blocks_kept_for_reuse(), file=file)
    os._exit(0)  # shutdown would free what is kept


warnings.simplefilter("ignore")  # nothing awaits the values of the generator
threading.Thread(target=work).start()
threading.Event().wait()
