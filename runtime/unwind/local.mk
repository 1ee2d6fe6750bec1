noinst_LTLIBRARIES += runtime/libunwinder.la
runtime_libunwinder_la_SOURCES = runtime/unwind/unwind.c runtime/unwind/unwind.h
