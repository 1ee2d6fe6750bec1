dist_doc_DATA += docs/tracers.md
