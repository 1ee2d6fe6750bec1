EXTRA_DIST += examples/bank.cc examples/tour.lisp

noinst_PROGRAMS += examples/demogc examples/wordindex examples/lisp examples/leaky
examples_demogc_LDADD = runtime/libcollector.la
examples_wordindex_LDADD = runtime/libcollector.la
examples_lisp_LDADD = runtime/libcollector.la
examples_leaky_LDADD = runtime/libcollector.la runtime/libmemgc-record.la
examples_leaky_LDFLAGS = -static-libtool-libs
