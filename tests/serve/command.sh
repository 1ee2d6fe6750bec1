#!/bin/bash
# memgc serve: its metrics, how it follows traces, and what it refuses.
# shellcheck source=tests/serve/server.sh
. "$(dirname "$0")/server.sh"

test_the_metrics_are_those_of_the_report() {
    trace service
    serve service.ctf ./service.ctf
    assert_equal "$(metric live_bytes)" "$(reported_bytes --by live service.ctf)"
    assert_equal "$(metric allocated_bytes_total)" "$(reported_bytes service.ctf)"
    assert_equal "$(metric 'function_live_bytes{function="remember"}')" 2000000
    assert_equal "$(metric 'pause_seconds_bucket{kind="minor",le="0.0001"}')" 0
    assert_equal "$(metric 'pause_seconds_bucket{kind="minor",le="0.0003"}')" 40
    assert_equal "$(metric 'pause_seconds_sum{kind="major"}')" 0.008000500
    memgc report --json service.ctf | jq .rss.end >rss
    assert_equal "$(metric resident_bytes)" "$(jq .rss_bytes rss)"
    assert_equal "$(metric 'resident_part_bytes{part="unexplained"}')" "$(jq .unexplained_bytes rss)"
    kill "$server"
    wait "$server"
}

test_the_page_has_a_tag_that_changes_with_the_traces() {
    trace service
    serve service.ctf
    assert_equal "$(status_of /)" 200
    assert_match 'parse_request' body
    assert_equal "$(status_of /data --etag-save tag)" 200
    jq -e . body >/dev/null
    assert_equal "$(status_of /data --etag-compare tag)" 304
    trace child
    mv child.ctf service.ctf.77
    assert_equal "$(status_of /data --etag-compare tag)" 200
    assert_match '"convert"' body
}

test_counters_are_exact_through_a_flight_recorders_replacements() {
    mkdir runs
    serve runs
    assert_equal "$(status_of /)" 503
    mkfifo orders
    memgc record --rate 1 --max-size 64K --output-dir runs -- "$BUILDDIR/tests/serve/wanderer" \
        <orders &
    end_with_test
    exec {orders}>orders
    local round
    for round in {1..10}; do
        echo 300 >&"$orders"
        wait_until metric_is allocated_objects_total $((300 * round))
    done
    exec {orders}>&-
    wait_until metric_is running_processes 0
    assert_equal "$(metric allocated_bytes_total)" 2400000
    assert_between "$(reported_bytes runs/latest)" 0 2000000

    memgc record --rate 1 --output-dir runs -- "$BUILDDIR/tests/serve/wanderer" <<<50
    wait_until metric_is allocated_objects_total 3050
}

test_a_new_recording_under_the_same_name_adds_to_the_counters() {
    memgc record --rate 1 -o app.ctf -- "$BUILDDIR/tests/serve/wanderer" <<<500
    serve app.ctf
    local total=500 count
    for count in 20 900; do
        memgc record --rate 1 -o app.ctf -- "$BUILDDIR/tests/serve/wanderer" <<<$count
        wait_until metric_is allocated_objects_total $((total += count))
    done
}

test_time_that_was_dropped_before_it_was_read_is_counted() {
    trace service
    trace flight
    serve service.ctf
    local before
    before=$(metric allocated_bytes_total)
    mv flight.ctf service.ctf
    wait_until metric_is live_bytes 16000
    assert_equal "$(metric allocated_bytes_total)" $((before + 8000))
    assert_equal "$(metric missed_seconds_total)" 86390.000000
    assert_equal "$(metric 'pause_seconds_count{kind="minor"}')" 40
}

test_only_known_hosts_paths_and_methods_are_answered() {
    trace service
    serve --allow-host profiles.test service.ctf
    local host path
    for host in localhost "LOCALHOST:$port" '[::1]:80' profiles.test:443; do
        assert_equal "$(status_of /metrics -H "Host: $host")" 200
    done
    for host in '' other.test localhost.other.test 127.0.0.1.other.test localhost:1@other.test; do
        assert_equal "$(status_of /metrics -H "Host: $host")" 403
    done
    for path in /service.ctf /../service.ctf "$PWD/service.ctf" /debug/pprof/goroutine; do
        assert_equal "$(status_of "$path")" 404
    done
    for path in heap?seconds=-1 heap?seconds=x profile?seconds=99999 heap?debug=1; do
        assert_equal "$(status_of "/debug/pprof/$path")" 400
    done
    assert_equal "$(status_of /metrics -X DELETE)" 405
    assert_equal "$(status_of /metrics -X GET -d text)" 400
    assert_equal "$(status_of /metrics -H "Long: $(printf %040000d 0)")" 431
    assert_equal "$(status_of /metrics --head)" 200
}

is_refused() {
    [[ $(status_of "$1" --max-time 0.5) == 429 ]]
}

is_answered() {
    [[ $(status_of "$1") == 200 ]]
}

test_slow_and_surplus_requests_leave_room_for_a_scrape() {
    trace service
    serve service.ctf
    local fd waiting=()
    for _ in {1..7}; do
        exec {fd}<>"/dev/tcp/127.0.0.1/$port"
        printf 'GET /debug/pprof/profile?seconds=600 HTTP/1.1\r\nHost: localhost\r\n\r\n' >&"$fd"
        waiting+=("$fd")
    done
    wait_until is_refused '/debug/pprof/profile?seconds=600'
    assert_equal "$(status_of /metrics)" 200
    for fd in "${waiting[@]}"; do
        exec {fd}>&-
    done

    # Requests that never end take every connection, until they are cut off.
    for _ in {1..70}; do
        exec {fd}<>"/dev/tcp/127.0.0.1/$port"
    done
    timeout 60 cat <&"$fd"
    wait_until is_answered '/debug/pprof/profile?seconds=1'
}

test_an_address_that_is_not_loopback_is_warned_of() {
    trace service
    serve service.ctf
    assert_no_match loopback server.err
    need unshare
    unshare --map-root-user --net true || skip "cannot make a network namespace"
    unshare --map-root-user --net memgc serve --listen 0.0.0.0:0 service.ctf >open 2>err &
    end_with_test
    wait_until test -s open
    assert_match 'warning: 0.0.0.0:0 is not a loopback address' err
}

test_bad_arguments_are_named() {
    trace service
    serve service.ctf
    assert_status 1 memgc serve --listen "127.0.0.1:$port" service.ctf
    assert_match 'Address already in use' err
    local address
    for address in 8080 localhost: localhost:65536 '[::1' ::1:80; do
        assert_status 2 memgc serve --listen "$address" service.ctf
    done
    assert_status 1 memgc serve absent.ctf
    assert_match 'absent.ctf: No such file' err
    assert_status 1 memgc serve url
    assert_match 'not a memtrace or memgc trace' err
    assert_status 2 memgc serve
}

test_memgc_itself_does_not_load_the_http_library() {
    ldd "$BUILDDIR/tools/memgc" >libraries
    assert_match 'libc\.so' libraries
    assert_no_match 'microhttpd|gnutls' libraries
    if ! built_with HAVE_MICROHTTPD; then
        assert_status 1 memgc serve app.ctf
        assert_match 'install libmicrohttpd-dev' err
    fi
}

run_tests
