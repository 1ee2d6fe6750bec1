#!/bin/bash
# Programs that allocate in awkward places run as they do without memgc.
# shellcheck source=tests/malloc/support.sh
. "$(dirname "$0")/support.sh"

# build_plugins SOURCE: the program looks for them in ./plugins.
build_plugins() {
    mkdir plugins
    compile "$1" plugins/first.so -shared -fPIC -DNAME=in_plugin_a
    compile "$1" plugins/second.so -shared -fPIC -DNAME=in_plugin_b
}

test_a_library_that_takes_the_addresses_of_another_has_its_own_names() {
    build_plugins plugin.c
    run 1 "$programs/places" plugins
    assert_equal "$(sites in_plugin)" $'in_plugin_a 3 2400\nin_plugin_b 3 2400'
}

test_a_plugin_of_a_c_program_keeps_its_own_operator_new() {
    build_plugins private-new.cc
    run 1 "$programs/places" plugin
    assert_equal "$(sites plugin_run)" 'plugin_run 1 800'
}

test_threads_allocate_inside_the_loader_and_keep_their_dlerror() {
    build_plugins plugin.c
    run 1 "$programs/places" loader
    assert_equal "$(sites in_plugin)" $'in_plugin_a 45 36000\nin_plugin_b 45 36000'
}

test_allocation_under_the_locks_of_libc_and_in_fork_handlers_is_recorded() {
    run 1 "$programs/places" libc
    assert_equal "$(sites '^allocates')" 'allocates 400 320000' # 100 are the child's
    assert_equal "$(sites set_many_keys --by live)" ""
}

test_jemalloc_may_allocate_while_it_holds_its_own_locks() {
    use_allocator jemalloc
    run 1 "$programs/places" jemalloc
    assert_equal "$(sites '^allocates')" 'allocates 1 800'
}

test_small_coroutine_signal_and_thread_stacks_are_enough() {
    run 1 "$programs/places" stacks
    assert_equal "$(sites '^allocates')" 'allocates 3 2400'
}

test_signals_and_cancellation_are_unchanged() {
    run 1 "$programs/places" signals
    assert_equal "$(sites '^allocates')" 'allocates 50000 40000000'
}

check_exceptions() {
    use_allocator "$1"
    run 1 "$programs/exceptions"
    assert_equal "$(sites after_exceptions)" 'after_exceptions 10 800'
}

# Debian's mimalloc is built as C, and aborts where the others throw.
for name in glibc jemalloc tcmalloc; do
    eval "test_exceptions_and_new_handlers_work_over_$name() { check_exceptions $name; }"
done

run_tests
