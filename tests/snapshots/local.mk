EXTRA_DIST += tests/snapshots/support.sh tests/snapshots/collected.c tests/snapshots/sqlite.c

if ENABLE_TOOLS
script_tests += tests/snapshots/snapshots.sh
system_tests += tests/snapshots/memcheck.sh
check_PROGRAMS += tests/snapshots/losing tests/snapshots/running
endif
