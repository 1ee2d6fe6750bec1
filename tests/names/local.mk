EXTRA_DIST += tests/names/holders.cc tests/names/plain.c tests/names/slices.c tests/names/stale.cc
EXTRA_DIST += tests/names/graph.c tests/names/kinds.c tests/names/tables.c tests/names/owners.rs
system_tests += tests/names/paths.sh tests/names/holders.sh

if ENABLE_TOOLS
if HAVE_CHECK
unit_tests += tests/names/steps
tests_names_steps_SOURCES = tests/names/steps.c tools/paths/names/steps.c \
	tools/paths/names/step_text.c tools/paths/holder_tree.c
tests_names_steps_LDADD = tools/support/libsupport.la $(unit_libs)
endif
endif
