if ENABLE_TOOLS
script_tests += tests/elf/probes.sh tests/elf/mark.sh
endif
EXTRA_DIST += tests/elf/programs.sh
