dist_doc_DATA += docs/architecture.md docs/benchmarks.md docs/embedding.md \
	docs/finding-a-leak.md docs/fleet.md \
	docs/ocaml.md docs/python.md docs/report.png docs/tracers.md
