EXTRA_DIST += tests/attach/support.sh

if ENABLE_TOOLS
script_tests += tests/attach/recording.sh tests/attach/harmless.sh
if X86_64
check_PROGRAMS += tests/attach/service tests/attach/collected tests/attach/intercepted
tests_attach_collected_LDADD = runtime/libcollector.la
tests_attach_intercepted_SOURCES = tests/attach/intercepted.c tools/target/modules.c
tests_attach_intercepted_LDADD = tools/symbols/libsymbols.la tools/support/libsupport.la
endif
endif
