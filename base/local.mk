noinst_LTLIBRARIES += base/libbase.la
base_libbase_la_SOURCES = base/address_range.h base/scopes.h \
	base/clock.h base/futex.h base/hash.h base/seccomp_filter.h base/sized.h base/thread_local.h \
	base/remote_interrupt.h base/pages.h base/path_notation.h base/geometric.c base/geometric.h \
	base/word_table.c base/word_table.h
