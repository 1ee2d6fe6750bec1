dist_doc_DATA += docs/tracers.md
dist_doc_DATA += docs/ocaml.md
dist_doc_DATA += docs/report.png
dist_doc_DATA += docs/architecture.md docs/embedding.md docs/finding-a-leak.md
