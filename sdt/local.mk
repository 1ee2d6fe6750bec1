EXTRA_DIST += sdt/probes.def sdt/probes.h
