if HAVE_CHECK
unit_tests += tests/base/word_table
tests_base_word_table_LDADD = base/libbase.la $(unit_libs)
unit_tests += tests/base/sized
tests_base_sized_LDADD = $(unit_libs)
endif
