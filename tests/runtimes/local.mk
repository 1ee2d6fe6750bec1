if ENABLE_TOOLS
system_tests += tests/runtimes/ocaml-probes.sh tests/runtimes/ocaml-record.sh \
	tests/runtimes/boehm.sh tests/runtimes/guide.sh tests/python/python.sh
endif
EXTRA_DIST += tests/python/keeper.py tests/python/program.py
EXTRA_DIST += tests/runtimes/stap-cases.sh tests/runtimes/support.sh \
	tests/runtimes/boehm_program.c tests/runtimes/demogc.ml tests/runtimes/domains.ml \
	tests/runtimes/overflow.ml tests/runtimes/own_memprof.ml tests/runtimes/racing_memprof.ml \
	tests/runtimes/single.ml tests/runtimes/sites.ml tests/runtimes/threaded.ml

if HAVE_CHECK
unit_tests += tests/python/stack_merge
tests_python_stack_merge_LDADD = runtime/producer/libproducer.la $(unit_libs)
endif
