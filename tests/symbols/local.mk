EXTRA_DIST += tests/symbols/listed.c tests/symbols/deployed.c tests/symbols/crowd.c tests/symbols/generated.c \
	tests/symbols/here.h tests/symbols/inlined.c tests/symbols/mangled.cc

if ENABLE_TOOLS
script_tests += tests/symbols/perf-map.sh tests/symbols/deployed.sh tests/symbols/resolve.sh
check_PROGRAMS += tests/symbols/resolve
tests_symbols_resolve_LDADD = tools/languages/liblanguages.la tools/symbols/libsymbols.la \
	tools/support/libsupport.la

if HAVE_CHECK
unit_tests += tests/symbols/roles
tests_symbols_roles_LDADD = $(tests_symbols_names_LDADD)
unit_tests += tests/symbols/names
tests_symbols_names_LDADD = tools/languages/liblanguages.la tools/symbols/libsymbols.la \
	tools/support/libsupport.la $(unit_libs)
endif
endif
