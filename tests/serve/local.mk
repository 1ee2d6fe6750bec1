if ENABLE_TOOLS
check_PROGRAMS += tests/serve/wanderer

script_tests += tests/serve/command.sh tests/serve/long_top.sh
system_tests += tests/serve/scrapers.sh
EXTRA_DIST += tests/serve/server.sh
endif
