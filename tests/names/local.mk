EXTRA_DIST += tests/names/holders.cc tests/names/plain.c
system_tests += tests/names/paths.sh

if ENABLE_TOOLS
if HAVE_CHECK
unit_tests += tests/names/shapes
tests_names_shapes_SOURCES = tests/names/shapes.c tools/paths/names/shapes.c
tests_names_shapes_LDADD = tools/support/libsupport.la $(unit_libs)
endif
endif
