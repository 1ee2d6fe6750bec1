#!/bin/bash
# Checks format and style. Run it from the top of the source tree, or through `make lint`.
#
#   lint.sh BUILD-DIRECTORY [FILE...]
set -euo pipefail

build=$1
shift
if (($# > 0)); then
    files=("$@")
else
    mapfile -t files < <(git ls-files)
fi

# each PATTERN COMMAND...: runs the command on the files whose names match, on every core.
each() {
    local pattern=$1
    shift
    printf '%s\n' "${files[@]}" | { grep -E "$pattern" || true; } | xargs -r -n 4 -P "$(nproc)" "$@"
}

tidy() {
    local pattern=$1 standard=$2 flags
    flags=$(mktemp -d)
    printf '%s\n' "-std=$standard" -D_GNU_SOURCE -include config.h "-I$build" "-I$PWD" \
        "-I$PWD/runtime/include" "-I$PWD/trace/include" -fsized-deallocation \
        '-DBINDIR="/bin"' '-DPKGLIBDIR="/lib"' '-DPKGDATADIR="/share"' \
        '-DTAPSETDIR="/share"' \
        -Xclang -analyzer-config -Xclang max-nodes=10000 >"$flags/compile_flags.txt"
    pkg-config --cflags-only-I glib-2.0 | xargs -n 1 | sed 's/^-I/-isystem/' >>"$flags/compile_flags.txt"
    local status=0
    each "$pattern" clang-tidy --quiet -p "$flags" 2> >(grep -v ' generated\.$' >&2) || status=$?
    rm -r "$flags"
    return "$status"
}

# Debian keeps eslint's modules where only its own build of Node.js looks for them.
lint_javascript() {
    NODE_PATH=/usr/share/nodejs each '\.m?js$' eslint --format unix || return
    if grep -Eq '\.(m?js|ts)$' < <(printf '%s\n' "${files[@]}"); then
        tsc --project .
    fi
}

# The compiler is OCaml's linter. What needs OCaml 5 gets the same warnings when a test builds it.
ocaml_warnings() {
    local objects file status=0
    objects=$(mktemp -d)
    for file in tests/runtimes/sites.ml "${files[@]}"; do
        if [[ $file == *.ml ]] && ! grep -q 'Domain\.' "$file"; then
            ocamlc -c -w +a-4-40-42-70 -warn-error +a -I +threads -I "$objects" \
                -o "$objects/$(basename "$file" .ml).cmo" "$file" || status=1
        fi
    done
    rm -r "$objects"
    return "$status"
}

status=0
each '^(base|channel|encoder|runtime|sdt|tools|trace)/.*\.(c|h|S|def)$' \
    awk -f build-aux/includes.awk docs/architecture.md || status=1
each '\.(c|cc|h)$' clang-format --dry-run --Werror || status=1
tidy '\.c$' gnu11 || status=1
tidy '\.cc$' gnu++17 || status=1
each '\.sh$|^bootstrap$|^tools/completion/|^\.ci/run$' shellcheck || status=1
each '\.py$' flake8 || status=1
each '\.py$' mypy --strict --cache-dir=/dev/null || status=1
each '\.lua$' luacheck --quiet || status=1
lint_javascript || status=1
ocaml_warnings || status=1
each '^man/.*\.[1-8][a-z]*$' mandoc -Tlint -Wwarning || status=1
exit "$status"
