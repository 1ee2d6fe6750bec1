#!/bin/bash
# Names of programs whose files change or cannot be seen, and names that come after the recording.
# shellcheck source=tests/record/support.sh
. "$(dirname "$0")/../record/support.sh"

unset DEBUGINFOD_URLS MEMGC_DEBUGINFOD MEMGC_DEBUG_PATH

compile() {
    # shellcheck disable=SC2086 # the compiler may be several words
    ${CC:-cc} -g -O0 -w -D_GNU_SOURCE -Wl,--build-id "$SRCDIR/tests/symbols/deployed.c" "$@"
}

# build FLAG...: makes ./app and ./libserve.so, and sets `id` to the program's build id.
build() {
    compile -DLIBRARY -shared -fPIC -Wl,-soname,libserve.so -o libserve.so "$@"
    # shellcheck disable=SC2016 # the loader expands it
    compile ./libserve.so -Wl,-rpath,'$ORIGIN' -o app "$@"
    id=$(readelf -n app | awk '/Build ID/ { print $3 }')
}

# record_stripped FLAG...: leaves t.ctf and debug/app.debug, and no program.
record_stripped() {
    build "$@"
    mkdir -p debug
    objcopy --only-keep-debug app debug/app.debug
    strip app
    record ./app
    rm app
}

is_named() {
    [[ $(total bytes in_program t.ctf*) == 80000 && $(total bytes in_library t.ctf*) == 8000 ]]
}

assert_named() {
    is_named || fail "line ${BASH_LINENO[0]}: names are missing: $(memgc report t.ctf* 2>&1)"
}

# Sets `user` to a prefix that takes from root the right to follow /proc/PID/map_files.
drop_privilege() {
    user=()
    ((UID != 0)) || user=(setpriv --bounding-set '-sys_admin,-checkpoint_restore')
    "${user[@]}" true || skip 'cannot drop capabilities'
}

test_an_upgraded_or_unlinked_file_keeps_its_names() {
    local style
    drop_privilege
    for style in sha1 none; do
        build -Din_library=another_name -O1 -Wl,--build-id=$style
        mv libserve.so new.so
        build -Wl,--build-id=$style
        "${user[@]}" memgc record --rate 1 -o t.ctf -- ./app 'rm app && mv new.so libserve.so' 2>err
        assert_named
        assert_no_match warning err
        rm t.ctf*
    done
}

test_a_worker_that_is_forked_after_an_upgrade_has_the_old_names() {
    drop_privilege
    build -Din_library=another_name -Wl,--build-id=none
    mv libserve.so new.so
    build -Wl,--build-id=none
    WITH_WORKER=1 "${user[@]}" memgc record --rate 1 -o t.ctf -- ./app 'mv new.so libserve.so'
    assert_equal "$(total bytes in_library t.ctf*)" 16000
}

test_a_short_program_in_another_mount_namespace_has_names() {
    unshare -rm true || skip 'cannot make a mount namespace'
    mkdir real box
    (cd real && build)
    record unshare -rm sh -c 'mount --bind real box && exec box/app'
    assert_named
}

test_a_plug_in_that_was_never_on_disk_has_names() {
    drop_privilege
    build
    compile -DLIBRARY -shared -fPIC -o plugin.so
    trap 'touch go' EXIT
    "${user[@]}" memgc record --rate 1 -o t.ctf -- ./app : plugin.so &
    wait_until is_named
    touch go
    wait $!
}

test_a_view_names_what_the_recording_could_not() {
    record_stripped
    assert_status 0 memgc report t.ctf
    assert_match 'app\+0x' out
    assert_match "\.build-id/${id:0:2}/${id:2}\.debug" out
    assert_no_match . err

    export MEMGC_DEBUG_PATH=$PWD/debug
    assert_named
    mkdir -p "debug/.build-id/${id:0:2}"
    mv debug/app.debug "debug/.build-id/${id:0:2}/${id:2}.debug"
    assert_named
    memgc report t.ctf >out
    assert_no_match 'Missing names' out
}

test_an_exported_function_keeps_its_name_and_gets_its_line_later() {
    record_stripped -rdynamic
    memgc report --hide 'app\+0x' t.ctf >out
    assert_match ' main ' out
    MEMGC_DEBUG_PATH=$PWD/debug memgc report --hide in_program t.ctf >out
    assert_match ' main .*deployed\.c:[0-9]' out
}

test_a_file_with_no_build_id_is_not_trusted_later() {
    record_stripped -Wl,--build-id=none
    build -Wl,--build-id=none
    memgc report t.ctf >out
    assert_no_match in_program out
    assert_match 'no build id' out
}

test_a_pprof_export_can_be_named_by_its_addresses() {
    need go
    record_stripped
    memgc export --format pprof -o t.pb t.ctf
    go tool pprof -symbolize=none -raw t.pb >out
    assert_match "$PWD/app $id" out
    awk '$2 ~ /^0x/ && $4 ~ /^app\+/ { print $2 }' out | addr2line -f -e debug/app.debug >names
    assert_match '^in_program$' names
}

# debuginfod cannot be told an address, so it gets a network that has nothing but loopback.
test_a_view_asks_a_real_debuginfod_on_request() {
    need debuginfod debuginfod-find ip
    unshare -rn ip link set lo up || skip 'cannot make a network namespace'
    record_stripped
    export DEBUGINFOD_CACHE_PATH=$PWD/cache
    export -f wait_until fail
    unshare -rn bash -es "$id" <<'EOF'
ip link set lo up
debuginfod -p 8002 -d :memory: -F debug &>server.log &
trap "kill $!" EXIT
export DEBUGINFOD_URLS=http://127.0.0.1:8002 no_proxy=127.0.0.1
is_served() { DEBUGINFOD_CACHE_PATH=$(mktemp -d -p .) debuginfod-find debuginfo "$1"; }
wait_until is_served "$1"
memgc report t.ctf >unasked
MEMGC_DEBUGINFOD=1 memgc report t.ctf >asked
EOF
    assert_no_match in_program unasked
    assert_match 'in_program .*deployed\.c:[0-9]' asked
}

test_stacks_go_on_by_frame_pointers() {
    build -fno-omit-frame-pointer -fno-asynchronous-unwind-tables -fno-unwind-tables
    record ./app
    memgc export --format folded t.ctf >out
    assert_match ';main;serve;in_library 8000$' out
    assert_no_match '<cut>' out
}

test_generated_code_is_in_no_module_and_is_crossed_if_its_frame_is_sound() {
    [[ $(uname -m) == x86_64 ]] || skip 'the code is for x86-64'
    # shellcheck disable=SC2086
    ${CC:-cc} -O0 -o generated "$SRCDIR/tests/symbols/generated.c"
    record ./generated
    memgc export --format folded t.ctf >out
    assert_match '^_start;.*;main;0x[0-9a-f]+ 8000$' out
    assert_match '^<cut>;0x[0-9a-f]+ 4800$' out
}

test_modules_past_the_limit_are_reported() {
    compile -DLIBRARY -shared -fPIC -Wl,--build-id=none -o plugin.so
    # shellcheck disable=SC2086
    ${CC:-cc} -o crowd "$SRCDIR/tests/symbols/crowd.c"
    record ./crowd 16400
    assert_status 0 memgc report t.ctf
    assert_match 'more than 16,382 modules' err
    assert_between "$(total objects in_library t.ctf)" 16370 16382
}

run_tests
