"""churn.py BATCHES: builds, serialises and parses records."""
import json
import sys

kept: list[list[dict[str, object]]] = []
for batch in range(int(sys.argv[1])):
    rows = [
        {"id": i, "name": f"row-{batch}-{i}", "tags": [str(i % 7)] * 3}
        for i in range(10_000)
    ]
    kept.append(json.loads(json.dumps(rows))[::50])
print(sum(map(len, kept)))
