dist_doc_DATA += docs/tracers.md
dist_doc_DATA += docs/ocaml.md
dist_doc_DATA += docs/report.png
