"""load.py PER-SECOND [--http SOCKET] REQUEST

Makes requests at a steady pace until the file `stop` exists: as lines of output, or as paths to
get from a server. In REQUEST, {n} is a count, {slot} one of 100 keys, and {text} is LEAK_BYTES
long. The file `started` marks the first request, and `pace` gets the requests a second.
"""
import os
import socket
import sys
import time
from pathlib import Path


def get(address: str, path: str) -> None:
    with socket.socket(socket.AF_UNIX) as server:
        server.connect(address)
        server.sendall(f"GET {path} HTTP/1.0\r\n\r\n".encode())
        reply = server.makefile("rb").read()
    if b" 200 " not in reply[:16]:
        sys.exit(f"{path}: {reply[:80]!r}")


def send(count: int, text: str) -> None:
    request = sys.argv[-1].format(n=count, slot=count % 100, text=text)
    if sys.argv[2] == "--http":
        get(sys.argv[3], request)
    else:
        print(request, flush=True)


def main() -> None:
    text = "x" * int(os.environ["LEAK_BYTES"])
    send(0, text)
    Path("started").touch()
    start, count = time.monotonic(), 0
    while not os.path.exists("stop"):
        count += 1
        time.sleep(max(start + count / int(sys.argv[1]) - time.monotonic(), 0))
        send(count, text)
    Path("pace").write_text(f"{count / (time.monotonic() - start)}\n")


main()
