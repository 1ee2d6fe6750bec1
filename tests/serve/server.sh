# shellcheck shell=bash
# What the tests of memgc serve share.
# shellcheck source=tests/export/traces.sh
. "$(dirname "${BASH_SOURCE[0]}")/../export/traces.sh"

unset {http,all}_proxy {HTTP,ALL}_PROXY

# Ends the last background job when the test ends.
end_with_test() {
    started+=("$!")
    trap 'kill "${started[@]}" 2>/dev/null || true; wait' EXIT
}

# serve ARGUMENT...: sets $server, $url, which has no slash at its end, and $port.
serve() {
    built_with HAVE_MICROHTTPD || skip "built without libmicrohttpd"
    need curl jq
    rm -f url
    memgc serve --listen 127.0.0.1:0 "$@" >url 2>server.err &
    end_with_test
    # shellcheck disable=SC2034 # the tests read it
    server=$!
    wait_until test -s url
    url=$(sed 's|/$||' url)
    # shellcheck disable=SC2034
    port=${url##*:}
}

# status_of PATH [CURL-OPTION...]: leaves the body in `body`.
status_of() {
    curl -s --path-as-is -o body -w '%{http_code}' "${@:2}" "$url$1" || true
}

# metric SERIES: its name is without the prefix.
metric() {
    curl -sf "$url/metrics" | awk -v name="memgc_$1" '$1 == name { print $2 }'
}

metric_is() {
    [[ $(metric "$1") == "$2" ]]
}
