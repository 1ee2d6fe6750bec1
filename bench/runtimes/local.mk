benchmarks += bench/runtimes/runtimes.sh
