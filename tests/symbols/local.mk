if ENABLE_TOOLS
check_PROGRAMS += tests/symbols/resolve
tests_symbols_resolve_LDADD = tools/libsymbols.la tools/cli/libcli.la
endif
