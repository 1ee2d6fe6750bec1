EXTRA_DIST += examples/bank.cc examples/tour.lisp

noinst_PROGRAMS += examples/demogc examples/wordindex examples/lisp examples/leaky
examples_demogc_LDADD = runtime/libcollector.la
examples_wordindex_LDADD = runtime/libcollector.la
examples_lisp_SOURCES = \
	examples/interpreter/coroutine.c \
	examples/interpreter/eval.c \
	examples/interpreter/lisp.h \
	examples/interpreter/machine.c \
	examples/interpreter/main.c \
	examples/interpreter/primitives.c \
	examples/interpreter/syntax.c \
	examples/interpreter/table.c \
	examples/interpreter/value.c examples/interpreter/value.h
examples_lisp_LDADD = runtime/libcollector.la
examples_leaky_LDADD = runtime/libcollector.la runtime/libmemgc-record.la
examples_leaky_LDFLAGS = -static-libtool-libs
