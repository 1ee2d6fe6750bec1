EXTRA_DIST += tests/harmless/harness.sh

if ENABLE_TOOLS
if X86_64
script_tests += tests/harmless/behaviours.sh tests/harmless/behaviours-new-glibc.sh
check_PROGRAMS += tests/harmless/behave
tests_harmless_behave_SOURCES = tests/harmless/behave.c tests/harmless/behaviour.h \
	tests/harmless/control.c \
	tests/harmless/forks.c \
	tests/harmless/own_stacks.c \
	tests/harmless/transfers.c \
	tests/harmless/unfinishable.c \
	tests/harmless/waits.c
tests_harmless_behave_LDFLAGS = -export-dynamic
check_LTLIBRARIES += tests/harmless/dying.la tests/harmless/plugin.la
tests_harmless_dying_la_LDFLAGS = -module -avoid-version -shared -rpath /nowhere
tests_harmless_plugin_la_LDFLAGS = -module -avoid-version -shared -rpath /nowhere
endif
endif
