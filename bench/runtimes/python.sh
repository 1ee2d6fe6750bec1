#!/bin/bash
# What recording costs Python, beside memray, and its live bytes by line, beside tracemalloc's.
# shellcheck source=bench/measure.sh
. "$(dirname "$0")/../measure.sh"

cd "$SCRATCH"
export PYTHONHASHSEED=0
: "${BATCHES:=60}" "${PYTHON_PREFIXES:=}"
churn=("$SRCDIR/bench/malloc/churn.py" "$BATCHES")

cost() {
    local plain recorded
    plain=$(instructions "$1" "${churn[@]}")
    recorded=$(instructions memgc record -o trace -- "$1" "${churn[@]}")
    rm trace*
    result "extra instructions on $("$1" -V)" %.2f%% "100 * ($recorded / $plain - 1)" '< 6'
}

beside_memray() {
    local memray="$1 -m memray run -q -f -o capture"
    race plain "$1 ${churn[*]}" memgc "memgc record -o trace -- $1 ${churn[*]}" \
        memray "$memray ${churn[*]}" small "$memray --trace-python-allocators ${churn[*]}"
    result "time over the plain run: memgc" %.2f "${seconds[memgc]} / ${seconds[plain]}"
    result "  memray" %.2f "${seconds[memray]} / ${seconds[plain]}"
    result "  memray with small objects" %.2f "${seconds[small]} / ${seconds[plain]}"
}

# At a distance of 1, tracemalloc's figure is at the edge of our 95% interval.
beside_tracemalloc() {
    local program=$SRCDIR/bench/runtimes/holdings.py line exact ours margin
    memgc record -o held -- /usr/bin/python3 "$program"
    memgc report --json --by live held >held.json
    /usr/bin/python3 -X tracemalloc "$program" | while read -r line exact; do
        read -r ours margin < <(jq -r --argjson line "$line" '
            [.sites[] | select(.line == $line and (.file | endswith("holdings.py")))]
            | max_by(.bytes) | [.bytes, (.bytes_high - .bytes_low) / 2] | @tsv' held.json)
        result "distance from tracemalloc at line $line" %.2f \
            "sqrt(($ours - $exact) ^ 2) / $margin" '< 1'
    done
}

heading "Python: churn.py, $BATCHES batches"
have valgrind && cost /usr/bin/python3
peer=
for prefix in ${PYTHON_PREFIXES//:/ }; do
    [[ ! -x $prefix/bin/memray ]] || peer=$prefix/bin/python
done
if [[ -n $peer ]]; then
    have valgrind && cost "$peer"
    beside_memray "$peer"
else
    echo "skipped: no memray in PYTHON_PREFIXES"
fi
beside_tracemalloc
