EXTRA_DIST += tests/attach/support.sh

if ENABLE_TOOLS
script_tests += tests/attach/recording.sh tests/attach/harmless.sh
script_tests += tests/attach/patches.sh tests/attach/patches-new-glibc.sh
script_tests += tests/attach/recording-new-glibc.sh tests/attach/harmless-new-glibc.sh
script_tests += tests/attach/aftermath.sh
script_tests += tests/attach/children.sh
if X86_64
check_PROGRAMS += tests/attach/patched
tests_attach_patched_CFLAGS = $(AM_CFLAGS) -fno-builtin
if HAVE_CHECK
unit_tests += tests/attach/patch_plan
tests_attach_patch_plan_SOURCES = tests/attach/patch_plan.c tools/attach/patch_plan.c
tests_attach_patch_plan_LDADD = tools/support/libsupport.la $(CAPSTONE_LIBS) $(unit_libs)
endif
check_PROGRAMS += tests/attach/service tests/attach/collected tests/attach/intercepted
tests_attach_collected_LDADD = runtime/libcollector.la
tests_attach_intercepted_SOURCES = tests/attach/intercepted.c tools/target/modules.c
tests_attach_intercepted_LDADD = tools/symbols/libsymbols.la tools/support/libsupport.la
endif
endif
