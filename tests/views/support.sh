# shellcheck shell=bash
# What the tests of the views share.
# shellcheck source=tests/support/tap.sh
source "$(dirname "${BASH_SOURCE[0]}")/../support/tap.sh"

# compose FILE: writes the trace that standard input describes. See tests/analysis/script.h.
compose() {
    need jq
    { cat && echo end; } | "$BUILDDIR/tests/views/compose" >"$1"
}

# query FILTER COMMAND ARGUMENT...: runs a memgc command with --json, through jq.
query() {
    memgc "$2" --json "${@:3}" >json
    jq -c "$1" json
}

# functions ARGUMENT...: a report's lines, as FUNCTION=SAMPLES words.
functions() {
    memgc report --json "$@" >json
    jq -r '[.sites[] | "\(.function)=\(.samples)"] | join(" ")' json
}

# on_terminal COLUMNS COMMAND: runs a shell command with a terminal for its output.
on_terminal() {
    need script
    TERM=xterm script -qec "stty cols $1; $2" /dev/null
}
