script_tests += tests/package/includes.sh tests/package/install.sh tests/package/manual.sh \
	tests/package/results.sh
system_tests += tests/package/guides.sh tests/package/configure.sh
EXTRA_DIST += tests/package/installed.sh tests/package/user.c
