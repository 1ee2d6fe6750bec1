#!/bin/busybox sh
# shellcheck shell=dash disable=SC2154
# The first process of stap-vm.sh's guest. $cache and $job come from the kernel's command line.

/bin/busybox --install -s /bin
modprobe -a virtio_pci 9pnet_virtio 9p

# share TAG PATH OPTIONS
share() {
    mount -t 9p -o "trans=virtio,version=9p2000.L,msize=512000,$3" "$1" "/host$2"
}

share root "" ro,cache=loose &&
    share cache "$cache" cache=mmap &&
    mount -t proc proc /host/proc &&
    mount -t sysfs sys /host/sys &&
    mount -t debugfs debug /host/sys/kernel/debug &&
    mount -t devtmpfs dev /host/dev &&
    mkdir /host/dev/shm &&
    mount -t tmpfs shm /host/dev/shm &&
    ln -s /proc/self/fd /host/dev/fd &&
    chroot /host /bin/bash "$job/run"
sync
poweroff -f
