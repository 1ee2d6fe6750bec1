noinst_PROGRAMS += examples/demogc examples/wordindex
examples_demogc_LDADD = runtime/libcollector.la
examples_wordindex_LDADD = runtime/libcollector.la
