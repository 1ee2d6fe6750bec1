# shellcheck shell=bash
# What the benchmark scripts share. They start in the build directory.
set -euo pipefail

SRCDIR=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
BUILDDIR=$PWD
SCRATCH=$(mktemp -d)
trap 'rm -rf "$SCRATCH"' EXIT
export SRCDIR BUILDDIR PATH="$BUILDDIR/tools:$PATH" LC_ALL=C.UTF-8

: "${ROUNDS:=5}"
# shellcheck disable=SC2034 # the scripts that source this file read them
declare -A seconds peak_kib

heading() {
    printf '\n## %s\n\n' "$*"
}

# have COMMAND: succeeds if it is installed, and says so if it is not.
have() {
    command -v "$1" >/dev/null || { echo "skipped: $1 is not installed" && false; }
}

# calculate FORMAT EXPRESSION
calculate() {
    awk "BEGIN { printf \"$1\", ($2) }"
}

# Prints the line of its input whose first number is the median.
median() {
    sort -n | awk '{ lines[NR] = $0 } END { print lines[int((NR + 1) / 2)] }'
}

# race NAME COMMAND [NAME COMMAND]...
# Runs the shell commands in turn, ROUNDS times over, so that all meet the same noise. Leaves the
# median time of each in seconds[NAME], that run's peak RSS in peak_kib[NAME], and the output in
# $SCRATCH/NAME.out.
race() {
    local runners=("$@") round i name start
    rm -f "$SCRATCH"/*.runs
    for ((round = 0; round < ROUNDS; round++)); do
        for ((i = 0; i < $#; i += 2)); do
            name=${runners[i]} start=$EPOCHREALTIME
            command time -f %M -o "$SCRATCH/rss" sh -c "${runners[i + 1]}" >"$SCRATCH/$name.out"
            echo "$(calculate %.3f "$EPOCHREALTIME - $start") $(<"$SCRATCH/rss")" \
                >>"$SCRATCH/$name.runs"
        done
    done
    for ((i = 0; i < $#; i += 2)); do
        name=${runners[i]}
        read -r "seconds[$name]" "peak_kib[$name]" < <(median <"$SCRATCH/$name.runs")
    done
}

# instructions [WRAPPER... --] COMMAND...
# Prints how many instructions the command runs. A wrapper, such as `memgc record`, is not counted.
instructions() {
    local wrapper=() i
    for ((i = 1; i <= $#; i++)); do
        if [[ ${!i} == -- ]]; then
            wrapper=("${@:1:i}")
            shift "$i"
            break
        fi
    done
    rm -f "$SCRATCH/cachegrind" # a run that fails must not give the figure of the last
    # Cachegrind counts a `rep stosb` once for each byte, so memset() is told not to use it.
    GLIBC_TUNABLES=glibc.cpu.x86_rep_stosb_threshold=0x7fffffff \
        "${wrapper[@]}" valgrind --tool=cachegrind --cache-sim=no --log-file="$SCRATCH/valgrind" \
        --cachegrind-out-file="$SCRATCH/cachegrind" "$@" >/dev/null
    awk '$1 == "summary:" { print $2 }' "$SCRATCH/cachegrind"
}

# result WHAT FORMAT EXPRESSION [TARGET]: prints a figure, and whether it meets a target such as
# '< 1.5'.
result() {
    local verdict=
    if (($# > 3)); then
        verdict="target $4: $(calculate %s "($3) $4 ? \"met\" : \"MISSED\"")"
    fi
    printf '%-58s %12s  %s\n' "$1" "$(calculate "$2" "$3")" "$verdict"
}
