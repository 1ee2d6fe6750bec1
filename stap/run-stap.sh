#!/bin/bash
# Does what `stap -c COMMAND SCRIPT` does: on this machine's kernel if stap can run there, and
# otherwise in the guest of stap-vm.sh.
#
#   run-stap.sh COMMAND SCRIPT
set -euo pipefail

if (($# != 2)); then
    echo "usage: $0 COMMAND SCRIPT" >&2
    exit 2
fi
command=$1
script=$2
vm=$(dirname "$(realpath "$0")")/stap-vm.sh

stap=(stap)
if ((EUID != 0)) && [[ " $(id -Gn) " != *" stapdev "* ]]; then
    stap=(sudo stap)
fi

# stap can stop short of running a module and still exit 0, so only its output is proof.
stap_runs_here() {
    [[ -e /proc/modules && -d ${SYSTEMTAP_RELEASE:-/lib/modules/$(uname -r)/build} ]] || return 1
    echo "Trying ${stap[*]} on this machine's kernel." >&2
    [[ $("${stap[@]}" -c /bin/true -e 'probe process.end { print("ran") }' 2>/dev/null) == ran* ]]
}

if stap_runs_here; then
    echo "Running on this machine's kernel: ${stap[*]} -c ${command@Q} $script" >&2
    exec "${stap[@]}" -c "$command" "$script"
fi

echo "stap cannot run on this machine's kernel; \`memgc doctor\` says why." >&2
echo "Running in an emulated guest, where pauses are far longer: stap -c ${command@Q} $script" >&2
module=$("$vm" --host stap -p4 -c "$command" "$script")
exec "$vm" staprun -c "$command" "$module"
