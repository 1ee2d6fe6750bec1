#!/bin/bash
# memgc serve, scraped by the real pprof and the real Prometheus.
# shellcheck source=tests/serve/server.sh
. "$(dirname "$0")/server.sh"

pprof() {
    PPROF_TMPDIR=$PWD go tool pprof -symbolize=none "$@" 2>complaints || fail "$(<complaints)"
}

# pprof_total SOURCE [OPTION...]
pprof_total() {
    pprof -top -unit=B "${@:2}" "$1" | sed -nE 's/.* of ([0-9]+)B? total$/\1/p'
}

# query EXPRESSION
query() {
    curl -sf "http://$prometheus/api/v1/query" --data-urlencode "query=$1" |
        jq -r '.data.result[0].value[1]'
}

start_prometheus() {
    cat >prometheus.yml <<END
scrape_configs:
  - job_name: memgc
    scrape_interval: 200ms
    static_configs:
      - targets: ['127.0.0.1:$port']
END
    command prometheus --config.file=prometheus.yml --storage.tsdb.path=store \
        --web.listen-address=127.0.0.1:0 2>prometheus.log &
    end_with_test
    wait_until grep -q 'msg="Listening on"' prometheus.log
    prometheus=$(sed -nE 's/.*msg="Listening on" address=([0-9.:]+).*/\1/p' prometheus.log)
}

# Redis allocates a little even when it is idle, and each reader looks at its own moment.
all_agree() {
    local live allocated figures
    live=$(reported_bytes --by live runs/latest 2>/dev/null)
    allocated=$(reported_bytes runs/latest 2>/dev/null)
    figures="$(query memgc_live_bytes) $(query memgc_allocated_bytes_total)"
    [[ $figures == "$live $allocated" ]] && ((live > 10000000)) &&
        [[ $(pprof_total "$url/debug/pprof/heap") == "$live" ]] &&
        [[ $(pprof_total "$url/debug/pprof/allocs") == "$allocated" ]]
}

test_both_agree_with_the_report_on_a_redis_that_is_being_recorded() {
    need go prometheus redis-server redis-benchmark
    mkdir runs
    serve runs
    start_prometheus
    memgc record --cpu 200 --output-dir runs -- redis-server --port 0 --unixsocket redis.sock \
        --save '' >redis.log &
    end_with_test
    wait_until test -S redis.sock
    redis-benchmark -s redis.sock -q -t set -n 100000 -r 100000 -d 200 -P 50 >/dev/null
    wait_until all_agree
    assert_equal "$(query memgc_running_processes)" 1
    assert_between "$(query 'sum(memgc_resident_part_bytes) / sum(memgc_resident_bytes)')" 0.999 1.001
    assert_between "$(query scrape_samples_scraped)" 60 99

    redis-benchmark -s redis.sock -q -t get -l -P 50 >/dev/null &
    end_with_test
    wait_until has_cpu_samples
    assert_match '^Type: cpu' cpu
    assert_match '^Duration: [0-9.]+s' cpu
}

has_cpu_samples() {
    pprof -top -cum -seconds 1 "$url/debug/pprof/profile" >cpu
    grep -q aeMain cpu
}

# rows PROFILE: a line for each stack, with its frames and then its allocated objects and bytes.
rows() {
    pprof -raw "$1" | awk '
        /^Locations/ { in_locations = 1 }
        /^Mappings/ { exit }
        in_locations && $1 ~ /:$/ { names[$1 + 0] = $4 }
        !in_locations && $4 ~ /^[0-9]+:$/ { samples[++count] = $0 }
        END {
            for (i = 1; i <= count; i++) {
                fields = split(samples[i], field, " ")
                stack = ""
                for (f = 5; f <= fields; f++) stack = stack names[field[f]] ";"
                print stack, field[1], field[2]
            }
        }' | sort
}

test_a_large_profile_is_within_the_limits_and_no_stack_of_it_ever_falls() {
    need go
    trace sprawl 60000
    mv sprawl.ctf whole.ctf
    local half=$(($(wc -c <whole.ctf) / 2))
    head -c $half whole.ctf >app.ctf
    serve app.ctf
    curl -sf -o early "$url/debug/pprof/allocs"
    tail -c +$((half + 1)) whole.ctf >>app.ctf
    wait_until metric_is allocated_bytes_total 480000000
    curl -sf -o late "$url/debug/pprof/heap?gc=1"

    assert_equal "$(pprof_total late)" "$(reported_bytes --by live whole.ctf)"
    assert_equal "$(pprof_total late -sample_index=alloc_space)" 480000000
    assert_between "$(gzip -dcf late | wc -c)" 1 $((4 << 20))
    rows early | awk '$3 > 0' >early.rows
    rows late >late.rows
    assert_between "$(wc -l <late.rows)" 5000 16000
    assert_match '^[^;]+;<merged>; ' late.rows
    assert_equal "$(join early.rows late.rows | awk '$4 >= $2 && $5 >= $3' | wc -l)" \
        "$(wc -l <early.rows)"
    pprof -raw late >raw
    assert_no_match '^Duration' raw
    assert_no_match '^Time: 2023' raw
}

test_a_served_profile_has_the_labels_of_an_exported_one() {
    need go
    trace service
    serve service.ctf
    memgc export --format pprof -o exported service.ctf
    pprof -tags -sample_index=alloc_space exported | sort >expected
    assert_match 'thread: Total' expected
    pprof -tags "$url/debug/pprof/allocs" | sort >served
    diff expected served
}

test_seconds_give_the_change_in_that_time() {
    need go
    trace service
    trace flight
    serve service.ctf
    local live
    live=$(metric live_bytes)
    # Once the metrics have come, the server has seen the request that was sent before them.
    exec {fd}<>"/dev/tcp/127.0.0.1/$port"
    printf 'GET /debug/pprof/heap?seconds=3 HTTP/1.0\r\nHost: localhost\r\n\r\n' >&"$fd"
    metric live_bytes && metric live_bytes
    mv flight.ctf service.ctf
    sed '1,/^\r$/d' <&"$fd" >change
    pprof -raw change >raw
    assert_match '^Duration: ' raw
    assert_equal "$(awk '$4 ~ /^-?[0-9]+:$/ { made += $2; held += $4 } END { print made, held }' raw)" \
        "8000 $((16000 - live))"
}

test_names_stay_text_in_metrics() {
    need promtool
    trace hostile
    serve hostile.ctf
    curl -sf -o scraped "$url/metrics"
    promtool check metrics <scraped
    assert_no_match $'\033|^line' scraped
    grep -qF 'function="quote\"back\\slash"} 8000' scraped
    assert_match '^memgc_dropped_total\{kind="samples"\} 3$' scraped
}

run_tests
