#!/bin/bash
# On twenty of Debian's programs, a snapshot at exit loses no block that valgrind finds reachable.
# The two see different runs, so their totals are compared.
# shellcheck source=bench/measure.sh
source "$(dirname "$0")/../measure.sh"

cd "$(mktemp -d -p "$SCRATCH")"
seq 2000 | sed 's/$/ some words/' >text
echo 'int main(void) { return 0; }' >main.c
printf 'all:\n\t@:\n' >Makefile
program=$(command -v ls)

# lost_by_memcheck COMMAND...: at valgrind's usual low addresses, plain numbers point into its heap.
lost_by_memcheck() {
    valgrind --aspace-minaddr=0x1f0000000 --undef-value-errors=no --run-libc-freeres=no \
        --run-cxx-freeres=no --leak-check=summary --log-file=memcheck "$@" >/dev/null
    # A usable size is up to 24 bytes more than was asked for.
    tr -d , <memcheck | awk '/(definitely|indirectly) lost:/ { all += $4 + 24 * $7 } END { print all + 0 }'
}

compare() {
    local theirs ours
    theirs=$(lost_by_memcheck "$@")
    rm -f trace*
    memgc record --paths -o trace -- "$@" >/dev/null 2>err
    ours=$(memgc why --json trace | jq -e 'select(.heap_bytes > 0) | .lost_bytes')
    result "$1: bytes lost" %.0f "$ours" "<= $theirs"
}

heading "Lost blocks, beside valgrind's memcheck"
compare ls -lR /usr/include/linux
compare sort -k 2 text
compare grep -E '(1|2)+ so.e' text
compare sed -E 's/([0-9]+) (.*)/\2 \1/' text
# shellcheck disable=SC2016 # for those programs
{
    compare awk '{ seen[$1] = $2 } END { print length(seen) }' text
    compare bash -c 'declare -A seen; for i in {1..500}; do seen[$i]=$i; done'
    compare perl -e '$seen{$_} = [$_] for 1 .. 2000'
}
compare /usr/bin/python3 -S -c 'import json; json.dumps(list(range(2000)))'
compare find /usr/include/linux -name '*.h'
compare tar -cf archive -C /usr/include linux
compare xz -1 -c text
compare diff text text
compare make -n
compare jq -R . text
compare git hash-object text
compare objdump -p "$program"
compare readelf -a "$program"
compare dpkg-query -W
compare m4 text
compare ps -p 1
