#!/bin/bash
# What attaching costs: the longest stop of Redis under load, and the instructions of
# malloc and free while attached and afterwards. Redis listens on a socket in the scratch folder.
# shellcheck source=bench/measure.sh
source "$(dirname "$0")/../measure.sh"

: "${ATTACHES:=20}"
cd "$SCRATCH"

measure_stops() {
    redis-server --port 0 --unixsocket redis.socket --save '' >/dev/null &
    local server=$! load round
    timeout 30 sh -c 'until redis-cli -s redis.socket ping >/dev/null 2>&1; do sleep 0.1; done'
    redis-benchmark -s redis.socket -t set,get -r 100000 -d 100 -l -q >/dev/null &
    load=$!
    sleep 1
    for ((round = 0; round < ATTACHES; round++)); do
        STOPS=$SCRATCH/stops LD_PRELOAD=$BUILDDIR/bench/attach/.libs/stopwatch.so \
            memgc record --pid "$server" --duration 100ms -o redis.ctf
    done
    kill "$load" "$server"
    wait "$load" "$server" || :
    result "Redis under load, $ATTACHES attaches: median stop, ms" %.2f "$(median <stops)"
    result "Redis under load, $ATTACHES attaches: longest stop, ms" %.2f "$(sort -n stops | tail -n 1)" '< 5'
}

# Asks the coprocess for a count.
count() {
    echo >&"${COPROC[1]}"
    read -r "$1" <&"${COPROC[0]}"
}

# A count holds a few samples, so the rate is lowered until it holds none. Both ways of loading the
# library run the same code for a sample.
measure_instructions() {
    local steps=$BUILDDIR/bench/attach/steps plain attached detached preloaded recorder
    preloaded=$(echo | memgc record --rate 1e-9 -o steps.ctf -- "$steps" 2>/dev/null)
    coproc { exec "$steps"; }
    count plain
    memgc record --pid "$COPROC_PID" --rate 1e-9 -o steps.ctf 2>/dev/null &
    recorder=$!
    sleep 1
    count attached
    kill -INT "$recorder"
    wait "$recorder"
    count detached
    kill "$COPROC_PID"
    result 'malloc and free: instructions' %.1f "$plain"
    result 'preloaded: more, %' %.1f "100 * ($preloaded / $plain - 1)"
    result 'attached: more, %' %.1f "100 * ($attached / $plain - 1)"
    result 'attached against preloaded, points' %.2f "100 * ($attached - $preloaded) / $plain" '<= 8'
    result 'after detaching: more instructions' %.3f "$detached - $plain" '<= 0'
}

heading 'Attaching'
! have redis-benchmark || measure_stops
measure_instructions
