"""load.py PER-SECOND [--http SOCKET] REQUEST

Makes requests at a steady pace until the file `stop` exists: as lines of
output, or as paths to get from a server. In REQUEST, {n} is a count, {slot}
one of 80 keys, and {text} is LEAK_BYTES long. The file `sent` gets the time of
each request.
"""
import os
import socket
import sys
import time


def get(address: str, path: str) -> None:
    with socket.socket(socket.AF_UNIX) as server:
        server.connect(address)
        server.sendall(f"GET {path} HTTP/1.0\r\n\r\n".encode())
        reply = server.makefile("rb").read()
    if b" 200 " not in reply[:16]:
        sys.exit(f"{path}: {reply[:80]!r}")


def send(count: int, text: str) -> None:
    request = sys.argv[-1].format(n=count, slot=count % 80, text=text)
    if sys.argv[2] == "--http":
        get(sys.argv[3], request)
    else:
        print(request, flush=True)


def main() -> None:
    text = "x" * int(os.environ["LEAK_BYTES"])
    due, count = 0.0, 0
    with open("sent", "w", buffering=1) as sent:
        while not os.path.exists("stop"):
            # A request that is late is followed by no burst.
            due = max(due + 1 / int(sys.argv[1]), time.monotonic())
            time.sleep(max(due - time.monotonic(), 0))
            send(count, text)
            print(time.time(), file=sent)
            count += 1


main()
