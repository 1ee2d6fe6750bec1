EXTRA_DIST += runtime/sink.h

noinst_LTLIBRARIES += runtime/libgeometric.la
runtime_libgeometric_la_SOURCES = runtime/sampler/geometric.c runtime/sampler/geometric.h
