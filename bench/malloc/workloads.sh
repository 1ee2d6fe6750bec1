# shellcheck shell=bash
# The real programs that the malloc adapter is measured and tested on, and heaptrack as a witness.

workloads=$SRCDIR/bench/malloc
# Here Python stands for any C program.
export PYTHONMALLOC=malloc PYTHONHASHSEED=0 MEMGC_PYTHON=0

# workload NAME PERCENT: sets the array `workload` to a command that does that much of the full work.
# Python is the system's, since a version manager's is a shell script.
# shellcheck disable=SC2034 # the scripts that source this file read it
workload() {
    case $1 in
    lua) workload=(lua5.4 "$workloads/trees.lua" $((6 * $2))) ;;
    python) workload=(/usr/bin/python3 "$workloads/churn.py" $((6 * $2 / 10))) ;;
    sqlite)
        workload=(sqlite3 :memory: ".parameter set @rows $((6000 * $2))"
            ".read '$workloads/index.sql'")
        ;;
    clang)
        workload=(clang++ -O2 -S -o - "$workloads/templates.cc")
        (($2 == 100)) || workload+=(-DSMALL)
        ;;
    esac
}

# Prints "SITE<tab>BYTES" from heaptrack's data, in whole words as memgc counts. A site is named
# twice: by function, and by module and the digits of its address that do not vary between runs.
heaptrack_sites() {
    { zstd -dc "$1".zst 2>/dev/null || gzip -dc "$1".gz; } | awk '
        function number(hex,    value, i) {
            for (i = 1; i <= length(hex); i++)
                value = value * 16 + index("0123456789abcdef", substr(hex, i, 1)) - 1
            return value + 0
        }
        $1 == "+" { count[$2]++; next }
        $1 == "s" { text[++strings] = substr($0, length($2) + 4) }
        $1 == "i" {
            module = text[number($3)]
            sub(/.*\//, "", module)
            sub(/\.so.*/, "", module)
            place[++addresses] = module "+" substr($2, length($2) - 2)
            name[addresses] = text[number($4)]
        }
        $1 == "t" { address[++stacks] = number($2); parent[stacks] = number($3) }
        $1 == "a" {
            for (stack = number($3); name[address[stack]] ~ /^operator new/;)
                stack = parent[stack]
            kind = sprintf("%x", kinds++)
            site[kind] = address[stack]
            bytes[kind] = $2 == "0" ? 8 : int((number($2) + 7) / 8) * 8
        }
        END {
            for (kind in count) {
                total[place[site[kind]]] += count[kind] * bytes[kind]
                function_name = name[site[kind]]
                sub(/[(.].*/, "", function_name)
                total[function_name] += count[kind] * bytes[kind]
            }
            for (key in total)
                printf "%s\t%.0f\n", key, total[key]
        }'
}

# Prints "SITE<tab>BYTES<tab>MARGIN" for the five largest sites of a trace, named as above.
top_sites() {
    memgc report --json --site innermost "$1" | jq -r '
        def key: sub("(\\.so.*)?\\+0x[0-9a-f]*(?<low>[0-9a-f]{3})$"; "+\(.low)")
            | if test("\\+[0-9a-f]{3}$") then . else sub("[(.].*"; "") end;
        .sites | group_by(.function | key)
        | map([(.[0].function | key), (map(.bytes) | add),
               (map((.bytes_high - .bytes_low) / 2 | . * .) | add | sqrt | round)])
        | sort_by(-.[1])[:5][] | @tsv'
}

# compare_sites TRACE HEAPTRACK-PREFIX
# Prints "DISTANCE SITE OURS THEIRS" for each top site. At a distance of 1, heaptrack's exact figure
# is at the edge of our 95% interval.
compare_sites() {
    awk -F '\t' 'NR == FNR { exact[$1] = $2; next } {
        error = $2 - exact[$1]
        printf "%.2f %s %.0f %.0f\n", (error < 0 ? -error : error) / $3, $1, $2, exact[$1]
    }' <(heaptrack_sites "$2") <(top_sites "$1")
}
