#!/bin/bash
# Real interpreters under memgc record. The seed is fixed, and the margins are 5 standard deviations
# or more.
# shellcheck source=tests/attach/support.sh
. "$(dirname "$0")/../attach/support.sh"
# shellcheck source=tests/runtimes/support.sh
. "$SRCDIR/tests/runtimes/support.sh"


export MEMGC_SEED=1 PYTHONHASHSEED=0
program=$SRCDIR/tests/python/program.py keeper=$SRCDIR/tests/python/keeper.py

use_python() {
    local prefixes prefix
    IFS=: read -ra prefixes <<<"/usr:${PYTHON_PREFIXES:-}"
    for prefix in "${prefixes[@]}"; do
        python=$prefix/bin/python$1
        [[ ! -x $python ]] || return 0
    done
    skip "Python $1 is not in /usr or PYTHON_PREFIXES"
}

# record SCENE [OPTION...]
record() {
    assert_status 0 memgc record -o trace --rate 1e-2 "${@:2}" -- "$python" "$program" "$1"
    report live --by live --site own
}

# at COMMENT [KEY]: the live bytes, or another key, of the line that has this comment.
at() {
    jq -r --argjson line "$(grep -n "# $1\$" "$program" | cut -d: -f1)" \
        "[.sites[] | select(.line == \$line and (.file | endswith(\"program.py\"))) | .${2:-bytes}] | add // 0" \
        live.json
}

each_block_is_counted_once_at_its_line() {
    record blocks
    assert_near "$(at small)" 2040000 12
    assert_near "$(at shrunk)" 2000000 12
    assert_near "$(at generator)" 2000000 12
    assert_equal "$(at library via)" json
    assert_match '^Store.fill_é' <(at small function)
    report mapped --heap mapped
    assert_between "$(jq .total_bytes mapped.json)" 0 500000
}

threads_coroutines_and_freed_code_have_their_lines() {
    record tasks
    assert_near "$(at coroutine)" 2000000 12
    assert_equal "$(jq '[.sites[].file | select(startswith("made"))] | unique | length' live.json)" 20
}

# in_file NAME LINE: the live bytes of a line of code that was compiled under that name.
in_file() {
    jq --arg file "$1" --argjson line "$2" \
        '[.sites[] | select(.file == $file and .line == $line) | .bytes] | add // 0' live.json
}

# An interval reaches about 2 standard deviations each way, so it is widened 2.5 times. A row of
# one block is no reuse: Python's map of its arenas now and then grows by 128 KiB, at any line.
assert_each_type_is_at_its_keeper() {
    memgc report --json --by live --site own --limit 0 t.ctf | jq --slurpfile counted counted.json '
        .sites as $sites | $counted[0] | to_entries | map(. as {key: $type, value: $true}
        | [$sites[] | select(.file == $type)] as $rows
        | ($rows | map(select(.line == 6)) | max_by(.bytes) // {bytes: 0, bytes_low: 0, bytes_high: 0})
        | ($rows | map(select(.line != 6 and .objects > 2).bytes) | add // 0) as $elsewhere
        | . + {$type, $true, $elsewhere})' >types.json
    assert_equal "$(jq length types.json)" 41
    assert_equal "$(jq -c 'map(select(.elsewhere > .true / 10 or
        .true < .bytes - 2.5 * (.bytes - .bytes_low) or
        .true > .bytes + 2.5 * (.bytes_high - .bytes)))' types.json)" '[]'
}

each_type_goes_to_the_line_that_keeps_it() {
    touch go stop
    assert_status 0 memgc record -o t.ctf --rate 2e-3 -- "$python" "$keeper"
    assert_each_type_is_at_its_keeper
}

an_attach_sees_types_and_collections_while_the_main_thread_waits() {
    start "$python" "$keeper"
    begin_recording --rate 2e-3
    wait_until is_sampled
    touch go
    wait_until test -e counted.json
    end_recording
    finish
    assert_each_type_is_at_its_keeper
    assert_between "$(memgc pauses --json t.ctf | jq .kinds.major.count)" 5 50
    assert_between "$(<reusable)" 150 250 # the free lists work again
}

is_sampled() {
    sees wait_for --by alloc --site own t.ctf
}

the_program_notices_nothing() {
    export PYTHONMALLOC=debug # which checks who frees each block
    ulimit -s 2048
    "$python" "$program" look_around >alone 2>&1
    assert_status 0 memgc record -o trace -- "$python" "$program" look_around
    assert_equal "$(sort out err)" "$(sort alone)"
    assert_equal "$(<out)" "$(grep -E '^(\[|[a-z]+ st)' alone)"
    assert_match 'last stop 2' out
    assert_between "$(memgc pauses --json trace | jq .kinds.major.count)" 2 5
}

sub_interpreters_have_their_lines_and_collections() {
    record guests --rate 2e-3
    assert_near "$(in_file guest 7)" $((2 * 10000 * 184)) 20
    assert_between "$(in_file guest 3)" 0 50000
    assert_near "$(in_file guest 9)" $((2 * 4000000)) 12
    assert_between "$(memgc pauses --json trace | jq .kinds.major.count)" 9 12
}

processor_time_without_the_gil_has_its_line() {
    record compress --cpu 1000 --rate 1e-4 # or the imports would take longer
    report live --by cpu --site own
    assert_equal "$(jq -r '.sites[0].function' live.json)" compress
}

collections_are_pauses() {
    record collect
    assert_equal "$(memgc pauses --json trace | jq .kinds.major.count)" 3
}

tracemalloc_forks_and_daemon_threads_are_harmless() {
    MALLOC_PERTURB_=85 record hazards --cpu 1000
    report live --by live --site own --process "$(<out)"
    assert_between "$(at small)" 0 100000
    report live --site own --process "$(<out)"
    assert_between "$(at small)" 1800000 4000000 # with tracemalloc's own records
}

for version in 3.11 3.12 3.13 3.14 3.15; do
    for name in each_block_is_counted_once_at_its_line collections_are_pauses \
        threads_coroutines_and_freed_code_have_their_lines \
        each_type_goes_to_the_line_that_keeps_it \
        an_attach_sees_types_and_collections_while_the_main_thread_waits \
        the_program_notices_nothing sub_interpreters_have_their_lines_and_collections \
        processor_time_without_the_gil_has_its_line \
        tracemalloc_forks_and_daemon_threads_are_harmless; do
        eval "test_${name}_on_$version() { use_python $version; $name; }"
    done
done

test_each_allocator_gives_the_same_bytes() {
    local allocator
    use_python 3.13
    for allocator in malloc pymalloc debug mimalloc; do
        PYTHONMALLOC=$allocator record blocks
        assert_near "$(at small)" 2100000 15
    done
}

test_free_lists_move_nothing_when_malloc_is_the_allocator() {
    use_python 3.12
    PYTHONMALLOC=malloc each_type_goes_to_the_line_that_keeps_it
}

use_numpy() {
    use_python 3.11
    "$python" -c 'import numpy' || skip 'NumPy is not installed'
    cat >arrays.py <<'EOF'
import numpy, os, time
def wait_for(name):
    while not os.path.exists(name):
        numpy.empty(1000), time.sleep(0.01)
kept, row = [], numpy.empty(100)
open("ready", "w").close()
wait_for("go")
for _ in range(5000):
    numpy.empty(100)
    kept.append(numpy.empty_like(row))
open("done", "w").close()
wait_for("stop")
os._exit(0 if numpy.ones(100).sum() == 100 else 1)
EOF
}

assert_arrays_are_at_their_keeper() {
    memgc report --json --by live --site own --limit 0 t.ctf >live.json
    assert_between "$(in_file "$PWD/arrays.py" 9)" 0 250000 # the shapes
    assert_near "$(in_file "$PWD/arrays.py" 10)" 4500000 18
}

test_small_numpy_arrays_go_to_the_line_that_keeps_them() {
    use_numpy
    touch go stop
    assert_status 0 memgc record -o t.ctf --rate 2e-3 -- "$python" "$PWD/arrays.py"
    assert_arrays_are_at_their_keeper
}

test_an_attach_sees_small_numpy_arrays() {
    use_numpy
    start "$python" "$PWD/arrays.py"
    begin_recording --rate 2e-3
    wait_until is_sampled
    touch go
    wait_until test -e 'done'
    end_recording
    finish
    assert_arrays_are_at_their_keeper
}

test_a_program_that_pyinstaller_froze_has_its_lines() {
    use_python 3.13
    [[ -x ${python%/*}/pyinstaller ]] || skip 'PyInstaller is not beside Python 3.13'
    cat >frozen.py <<'EOF'
import json, os
kept = [json.loads('"' + "x" * 359 + '"') for _ in range(10000)]
os._exit(0)
EOF
    PYINSTALLER_CONFIG_DIR=$PWD "$python" -m PyInstaller --log-level ERROR frozen.py
    assert_status 0 memgc record -o trace --rate 1e-3 -- dist/frozen/frozen
    report live --by live --site own
    assert_near "$(in_file frozen.py 2)" 4100000 25
    assert_equal "$(jq -r '.sites[] | select(.file == "frozen.py" and .line == 2).via' live.json)" json
}

test_native_frames_lie_between_the_lines() {
    use_python 3.11
    record blocks
    memgc export --format folded -o folded trace
    assert_match 'Py_BytesMain;.*;<module>[^;]*;blocks[^;]*;.+;generate[^;]*;' folded
    assert_no_match '_slowly' folded
}

test_collections_fire_the_probes() {
    use_python 3.11
    under_gdb pythongc:major_collection__return -- "LD_PRELOAD=$preload" "$python" "$program" collect
    assert_equal "$(hits major_collection__return)" 3
}

test_a_flag_turns_the_adapter_off() {
    use_python 3.11
    record blocks --no-python
    assert_no_match 'program\.py' <(jq .sites live.json)
}

test_an_unknown_version_gets_one_message() {
    echo 'const unsigned long Py_Version = 0x036300f0;
        int Py_IsInitialized(void) { return 0; } int main(void) { return 0; }' >future.c
    cc -rdynamic -o future future.c
    assert_status 0 memgc record -o trace -- ./future
    assert_equal "$(grep -c 'not a release of CPython 3.11 to 3.15' err)" 1
}

run_tests
