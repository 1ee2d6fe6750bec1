#!/bin/bash
# Builds and runs some of the tests in ./build, which is configured, and lints the changed files.
#
#   test.sh [FOLDER | FILE]...
#
# A folder is one of tests/, with or without that prefix, or a source folder, which stands for the
# folders that test it. With no argument, the changed files choose the folders.
set -uo pipefail
cd "$(dirname "$(realpath "$0")")/.." || exit
# shellcheck source=build-aux/results.sh
source build-aux/results.sh

readonly DEFAULT_FOLDERS=(base source)
MAKEFLAGS="--jobs=$(nproc) --no-print-directory"
export MAKEFLAGS VERBOSE=1

test_folders() {
    find tests -mindepth 1 -maxdepth 1 -type d ! -name support -printf '%f\n' | sort
}

# folders_testing PATH: the folder of tests/ that is named like the innermost part of the path, or
# else the ones in this table.
folders_testing() {
    local path=$1
    case $path/ in
    tests/support/*) echo package && return ;;
    tests/*/*) path=$(cut -d / -f 1,2 <<<"$path") ;;
    esac
    while [[ $path != . ]]; do
        test_folders | grep -Fx -- "${path##*/}" && return
        path=$(dirname -- "$path")
    done
    case $1/ in
    runtime/include/*) echo gc ;;
    runtime/adapters/ocaml/* | runtime/adapters/boehm/*) echo runtimes ;;
    runtime/adapters/* | runtime/preload/* | runtime/loader/*) echo malloc ;;
    runtime/* | channel/* | encoder/* | tools/recorder/*) echo record ;;
    tools/heaps/* | tools/paths/*) echo snapshots ;;
    tools/target/*) echo attach harmless snapshots ;;
    tools/formats/*) echo export ;;
    tools/*) echo views ;;
    sdt/* | stap/*) echo tracers ;;
    build-aux/* | docs/* | man/*) echo package ;;
    esac
}

# What differs from the branch that this one follows, or from main, whether committed or not.
changed_files() {
    local base
    base=$(git merge-base HEAD '@{upstream}' || git merge-base HEAD main || echo HEAD)
    git diff --name-only --diff-filter=d "$base"
    git ls-files --others --exclude-standard
} 2>/dev/null

# choose ARGUMENT: adds to `files` or to `folders`.
choose() {
    local path=${1%/} found=
    path=${path#./}
    [[ -e $path || $path == /* ]] || path=tests/$path
    if [[ $path == tests/*/* && (-f $path || -f $path.c) ]]; then
        files+=("${path%.c}")
        return
    fi
    [[ ! -e $path || $path == /* ]] || found=$(folders_testing "$path")
    if [[ -z $found ]]; then
        echo "No tests are known for '$1'. The folders are: $(test_folders | xargs)" >&2
        exit 2
    fi
    folders+=" $found"
}

# A script may run the programs of its own folder, and of any other that its folder names.
program_patterns() {
    local folder
    for folder; do
        echo "$folder"
        grep -rhoIE '(\.\.|tests)/[a-z0-9_-]+/' "tests/$folder" | cut -d / -f 2
    done | sort -u | sed 's|.*|tests/&/%|' | xargs
}

files=() folders=
mapfile -t changed < <(changed_files)
for argument; do
    choose "$argument"
done
if (($# == 0)); then
    folders=$(for file in "${changed[@]}"; do folders_testing "$file"; done)
    if [[ -n $folders ]]; then
        echo "The changed files choose the folders."
    else
        echo "No changed file has tests, so these are the default folders."
        folders=${DEFAULT_FOLDERS[*]}
    fi
fi
mapfile -t chosen < <(xargs -r -n 1 <<<"$folders" | sort -u)
mapfile -t homes < <(printf '%s\n' "${files[@]}" | cut -s -d / -f 2)
echo "Testing:" "${chosen[@]/#/tests/}" "${files[@]}"

logs=(build/test.log)
run_logged build build/test.log make -C build check-some FOLDERS="${chosen[*]}" \
    TEST_FILES="${files[*]}" PROGRAM_PATTERNS="$(program_patterns "${chosen[@]}" "${homes[@]}")"
if ((${#changed[@]} > 0)); then
    echo "Linting the changed files: ${#changed[@]}"
    logs+=(build/lint.log)
    run_logged lint build/lint.log make -C build lint FILES="${changed[*]}"
fi

for log in "${logs[@]}"; do
    show_failures "$log"
done
skips build/test.log
grep -a '^Left out' build/test.log
totals "${logs[@]}"
none_failed "${logs[@]}"
