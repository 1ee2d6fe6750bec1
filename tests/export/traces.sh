# shellcheck shell=bash
# What the export tests share. write-trace.c tells what is in each trace.
# shellcheck source=tests/support/tap.sh
. "$(dirname "${BASH_SOURCE[0]}")/../support/tap.sh"

# trace NAME [ARGUMENT]: writes NAME.ctf.
trace() {
    "$BUILDDIR/tests/export/write-trace" "$@" >"$1.ctf"
}

# reported_bytes ARGUMENT...: the total of memgc report.
reported_bytes() {
    memgc report --json "$@" | jq .total_bytes
}
