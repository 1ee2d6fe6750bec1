EXTRA_DIST += tests/snapshots/support.sh tests/snapshots/collected.c tests/snapshots/sqlite.c

if ENABLE_TOOLS
script_tests += tests/snapshots/snapshots.sh
system_tests += tests/snapshots/memcheck.sh
check_PROGRAMS += tests/snapshots/losing tests/snapshots/running
if HAVE_CHECK
unit_tests += tests/snapshots/block_index
tests_snapshots_block_index_SOURCES = tests/snapshots/block_index.c tools/heaps/block_index.c
tests_snapshots_block_index_LDADD = tools/support/libsupport.la $(unit_libs)
endif
endif
