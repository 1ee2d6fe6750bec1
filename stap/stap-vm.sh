#!/bin/bash
# Runs a command as root under Debian 12's own kernel, for machines where stap cannot load modules.
#
#   stap-vm.sh COMMAND [ARG...]          in a QEMU guest, emulated and with no network
#   stap-vm.sh --host COMMAND [ARG...]   here, with stap set to build for the guest's kernel
#
# Compiling in the guest takes minutes, so build a module here and load it there:
#
#   module=$(stap-vm.sh --host stap -p4 -c ./prog memgc.stp)
#   stap-vm.sh staprun -c ./prog "$module"
#
# The guest sees this machine's files at the same paths, read-only, and starts in the current
# folder. It can write to its own $TMPDIR. The command's output and exit status come back; 125 says
# that the guest could not be set up or did not finish.
#
# The first run installs what is missing, through sudo unless it runs as root, and unpacks a kernel
# into STAP_VM_DIR (default: ~/.cache/memgc/stap-vm), which can be deleted at any time.
# STAP_VM_TIMEOUT is the guest's time limit in seconds (default: 600).
set -euo pipefail

readonly PACKAGES=(systemtap gcc gcc-12 libc6-dev make qemu-system-x86 busybox-static cpio)
readonly GUEST_FAILED=125

here=$(dirname "$(realpath "$0")")
dir=$(realpath -m "${STAP_VM_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/memgc/stap-vm}")

say() {
    echo "stap-vm: $*" >&2
}

die() {
    say "$@"
    exit "$GUEST_FAILED"
}

check_host() {
    [[ $(uname -m) == x86_64 && $(cat /etc/debian_version 2>/dev/null) == 12* ]] ||
        die "the guest is made of this machine's packages, which must be Debian 12's for x86-64"
    # The path goes through a Makefile, QEMU's options and the kernel's command line.
    [[ $dir != *[^[:alnum:]/._+@-]* ]] ||
        die "set STAP_VM_DIR to a path without spaces or punctuation, unlike '$dir'"
}

install_packages() {
    local package log missing=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
    for package in "${PACKAGES[@]}"; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
            missing+=("$package")
    done
    ((${#missing[@]} > 0)) || return 0

    if ((EUID == 0)); then
        say "installing ${missing[*]}"
    else
        command -v sudo >/dev/null || die "as root, run: apt-get install ${missing[*]}"
        say "installing ${missing[*]}, through sudo"
        apt=(sudo "${apt[@]}")
    fi
    # Even with -qq, dpkg prints screens of text, which would push the caller's output away.
    log=$("${apt[@]}" update 2>&1
        "${apt[@]}" -o DPkg::Lock::Timeout=600 install -y --no-install-recommends "${missing[@]}" 2>&1) ||
        die "could not install ${missing[*]}:"$'\n'"$log"
}

# Unpacks the current kernel and its headers into kernel/, and prints its release. Debian drops old
# kernels from its archive, so the system's package lists may name one that is gone. Lists of our
# own are up to date, and need no root.
download_kernel() {
    local release package
    local options=(-qq -o "Dir::State::Lists=$dir/apt" -o "Dir::Cache=$dir/apt"
        -o Acquire::Languages=none -o "APT::Sandbox::User=$(id -un)")
    mkdir -p apt/partial
    apt-get "${options[@]}" update >&2 || die "could not fetch Debian's package lists"
    release=$(apt-cache "${options[@]}" -q=0 depends linux-headers-amd64 |
        sed -n 's/.*Depends: linux-headers-//p')

    say "unpacking Linux $release into $dir"
    apt-get "${options[@]}" download "linux-image-$release" linux-kbuild-6.1 \
        "linux-headers-$release" "linux-headers-${release%-amd64}-common" >&2 ||
        die "could not download Linux $release"
    for package in linux-*.deb; do
        dpkg -x "$package" kernel || die "could not unpack $package"
    done
    rm -r apt linux-*.deb
    echo "$release"
}

prepare_headers() {
    local release=$1
    ln -s "kernel/usr/src/linux-headers-$release" headers
    sed -i "s| /usr/src/| $dir/kernel/usr/src/|" headers/Makefile
    # Unless this is what `uname -r` says in the guest, stap builds a module and does not run it.
    echo "$release" >headers/include/config/kernel.release
    # stap warns if there is no such file, though probes in processes need nothing from it.
    echo "ffffffff81000000 T _stext" >headers/System.map
}

# Linux 6.1 renamed task_work_cancel in a stable release, after stap 4.8 came out.
prepare_runtime() {
    cp -a /usr/share/systemtap/runtime runtime
    sed -i 's/\btask_work_cancel\b/&_func/' runtime/stp_task_work.c
}

prepare_initrd() {
    local release=$1
    mkdir -p initrd/{bin,host} "initrd/lib/modules/$release"
    cp /bin/busybox initrd/bin/
    install "$here/guest-init.sh" initrd/init
    find kernel/lib/modules -regextype egrep -regex '.*/(virtio|9p|netfs|fscache)/[^/]*\.ko' \
        -exec cp -t "initrd/lib/modules/$release" {} +
    busybox depmod -b initrd "$release"
    (cd initrd && find . | cpio -o -H newc --quiet) >initrd.part
    rm -r initrd kernel/lib/modules
    mv initrd.part initrd.cpio
}

# initrd.cpio comes last, so a set-up that was interrupted starts again.
set_up() {
    local release
    cd "$dir"
    rm -rf apt headers initrd kernel runtime
    mkdir -p cache kernel
    release=$(download_kernel)
    mv "kernel/boot/vmlinuz-$release" vmlinuz
    prepare_headers "$release"
    prepare_runtime
    prepare_initrd "$release"
}

write_job() {
    declare -p PATH "${!SYSTEMTAP_@}"
    echo "export HOME=/root TMPDIR=/dev/shm"
    echo "(cd ${PWD@Q} && ${*@Q}) </dev/null >>$job/out 2>>$job/err"
    echo "echo \$? >$job/status"
}

# One processor: with two, emulation makes stap's parser several times slower.
boot() {
    exec timeout --foreground "${STAP_VM_TIMEOUT:-600}" qemu-system-x86_64 -accel tcg -smp 1 -m 2G \
        -nodefaults -nic none -display none -no-reboot -serial "file:$job/console" \
        -kernel "$dir/vmlinuz" -initrd "$dir/initrd.cpio" \
        -append "console=ttyS0 quiet panic=-1 mitigations=off cache=$dir/cache job=$job" \
        -virtfs local,path=/,mount_tag=root,security_model=none,multidevs=remap,readonly=on \
        -virtfs "local,path=$dir/cache,mount_tag=cache,security_model=none" </dev/null
}

run_in_guest() {
    job=$(mktemp -d "$dir/cache/job.XXXXXX")
    guest=
    trap '[[ -z $guest ]] || kill "$guest"; rm -rf "$job"' EXIT
    write_job "$@" >"$job/run"
    touch "$job"/{out,err,console}

    boot &
    guest=$!
    tail -c +1 -f -s 0.2 --pid "$guest" "$job/out" &
    tail -c +1 -f -s 0.2 --pid "$guest" "$job/err" >&2 &
    wait
    guest=

    [[ -s $job/status ]] || die "the guest did not finish. Its console said: $(<"$job/console")"
    return "$(<"$job/status")"
}

if [[ ${1:-} == --host ]]; then
    run="exec"
    shift
else
    run=run_in_guest
fi
if [[ ${1:--} == -* ]]; then
    echo "usage: $0 [--host] COMMAND [ARG...]" >&2
    exit 2
fi

check_host
mkdir -p "$dir"
(
    flock 9
    install_packages
    [[ -e $dir/initrd.cpio ]] || set_up
) 9>"$dir/lock"

export SYSTEMTAP_RELEASE=$dir/headers SYSTEMTAP_RUNTIME=$dir/runtime SYSTEMTAP_DIR=$dir/cache
"$run" "$@"
