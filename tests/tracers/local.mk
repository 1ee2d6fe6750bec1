EXTRA_DIST += \
	tests/tracers/arguments.awk tests/tracers/figures.sh \
	tests/tracers/guest.sh tests/tracers/guest-job.sh \
	tests/tracers/minor-iterations.stp tests/tracers/minor-words.stp tests/tracers/tapset.stp

# Real executables, as tracers cannot see through libtool's wrappers.
check_PROGRAMS += tests/tracers/workload tests/tracers/workload-shared
workload_flags = $(AM_CFLAGS) -fno-omit-frame-pointer
tests_tracers_workload_SOURCES = tests/tracers/workload.c
tests_tracers_workload_CFLAGS = $(workload_flags)
tests_tracers_workload_LDADD = runtime/libcollector.la
tests_tracers_workload_shared_SOURCES = tests/tracers/workload.c
tests_tracers_workload_shared_CFLAGS = $(workload_flags)
tests_tracers_workload_shared_LDADD = runtime/libmemgc.la
tests_tracers_workload_shared_LDFLAGS = -no-install
check_PROGRAMS += tests/tracers/leaky tests/tracers/thin
tests_tracers_thin_LDADD = runtime/libcollector.la

script_tests += tests/tracers/definitions.sh
system_tests += tests/tracers/stap.sh

if ENABLE_TOOLS
script_tests += tests/tracers/doctor.sh tests/tracers/stap-command.sh
system_tests += tests/tracers/bpftrace.sh tests/tracers/guide.sh tests/tracers/top.sh

if HAVE_CHECK
unit_tests += tests/tracers/machine_test
tests_tracers_machine_test_LDADD = tools/commands/doctor/libchecks.la tools/support/libsupport.la $(unit_libs)
endif
endif
