EXTRA_DIST += tests/attach/support.sh

if ENABLE_TOOLS
script_tests += tests/attach/recording.sh tests/attach/harmless.sh
if X86_64
check_PROGRAMS += tests/attach/service tests/attach/collected tests/attach/detoured
tests_attach_collected_LDADD = runtime/libcollector.la
tests_attach_detoured_SOURCES = tests/attach/detoured.c tools/inspect/image.c tools/inspect/proc.c \
	tools/inspect/machine_x86_64.c tools/inspect/stub_x86_64.S tools/inspect/thread.c
tests_attach_detoured_LDADD = tools/support/libsupport.la $(ELFUTILS_LIBS)
endif
endif
