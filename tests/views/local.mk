if ENABLE_TOOLS
check_PROGRAMS += tests/views/compose
tests_views_compose_LDADD = tools/analysis/libanalysis.la trace/libcodec.la tools/cli/libcli.la
endif
