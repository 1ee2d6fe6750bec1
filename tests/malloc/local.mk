EXTRA_DIST += tests/malloc/support.h tests/malloc/support.sh tests/malloc/own-malloc.c \
	tests/malloc/extensions.c tests/malloc/plugin.c tests/malloc/private-new.cc

if ENABLE_TOOLS
script_tests += tests/malloc/blind-spots.sh tests/malloc/counts.sh tests/malloc/harmless.sh
script_tests += tests/malloc/mappings.sh
system_tests += tests/malloc/programs.sh
check_PROGRAMS += tests/malloc/both tests/malloc/exceptions tests/malloc/family \
	tests/malloc/heap tests/malloc/mapper tests/malloc/places
tests_malloc_both_LDADD = runtime/libcollector.la
tests_malloc_exceptions_SOURCES = tests/malloc/exceptions.cc
tests_malloc_family_SOURCES = tests/malloc/family.cc
tests_malloc_family_CXXFLAGS = $(AM_CXXFLAGS) -fsized-deallocation
tests_malloc_places_LDFLAGS = -Wl,--enable-new-dtags,-rpath,plugins
endif
