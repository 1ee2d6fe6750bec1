"""Keeps objects of several kinds. Under tracemalloc, prints LINE BYTES."""
import os
import tracemalloc

COUNT = 100_000
strings = [f"row-{i}" * 8 for i in range(COUNT)]
rows = [{"id": i, "tags": [i, i + 1]} for i in range(COUNT)]
pairs = [(i * 0.5, i) for i in range(COUNT)]
buffers = [bytes(4000) for _ in range(COUNT // 20)]
index = {str(i): None for i in range(COUNT)}

if tracemalloc.is_tracing():
    for row in tracemalloc.take_snapshot().statistics("lineno")[:5]:
        print(row.traceback[0].lineno, row.size, flush=True)
os._exit(0)  # shutdown would free them
