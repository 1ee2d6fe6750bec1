if ENABLE_TOOLS
check_PROGRAMS += tests/views/compose
tests_views_compose_LDADD = $(analysis_libs)
script_tests += tests/views/causes.sh tests/views/holders.sh tests/views/command.sh tests/views/leaks.sh \
	tests/views/processes.sh \
	tests/views/report.sh
script_tests += tests/views/sites.sh
EXTRA_DIST += tests/views/support.sh

if HAVE_CHECK
unit_tests += tests/views/units
tests_views_units_LDADD = tools/analysis/libanalysis.la tools/commands/cli/libcli.la \
	tools/support/libsupport.la $(unit_libs)

unit_tests += tests/views/pages
tests_views_pages_SOURCES = tests/views/pages.c tools/target/page_kinds.c
tests_views_pages_LDADD = tools/target/libproc.la tools/support/libsupport.la $(unit_libs)
endif
endif
