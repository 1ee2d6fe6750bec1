script_tests += tests/examples/examples.sh
system_tests += tests/examples/leaky.sh
