if HAVE_CHECK
unit_tests += tests/unwind/frames
tests_unwind_frames_SOURCES = tests/unwind/frames.c tests/unwind/oracle.c tests/unwind/oracle.h
tests_unwind_frames_LDADD = runtime/libunwinder.la $(unit_libs)
endif

script_tests += tests/unwind/programs.sh
check_PROGRAMS += tests/unwind/program
tests_unwind_program_SOURCES = tests/unwind/program.cc tests/unwind/oracle.c
tests_unwind_program_LDADD = runtime/libunwinder.la
EXTRA_DIST += tests/unwind/plugin.c
