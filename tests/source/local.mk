if HAVE_CHECK
unit_tests += tests/source/live_samples tests/source/source
tests_source_live_samples_LDADD = runtime/source/libsource.la base/libbase.la $(unit_libs)
tests_source_source_LDADD = base/libbase.la $(unit_libs)
endif
