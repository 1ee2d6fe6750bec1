"""A web application with a cache of 40 pages in each worker."""
import functools
import json
import os
from typing import Any

SIZE = int(os.environ["LEAK_BYTES"])
history: list[str] = []


@functools.lru_cache(maxsize=40)
def render(query: str) -> bytes:
    page = json.dumps({"query": query, "rows": list(range(50))})
    return page.ljust(SIZE).encode()


def planted(query: str) -> None:
    history.append(query.ljust(SIZE))


def application(environ: dict[str, Any], start_response: Any) -> list[bytes]:
    if environ["PATH_INFO"] == "/leaks":
        planted(environ["QUERY_STRING"])
    start_response("200 OK", [])
    return [render(environ["QUERY_STRING"])]
