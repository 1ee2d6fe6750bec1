#!/bin/bash
# How much of the resident set the report leaves unexplained, on three servers under load.
# Each listens on a socket in the scratch folder.
# shellcheck source=bench/measure.sh
source "$(dirname "$0")/../measure.sh"

: "${KEYS:=1000000}" "${LOAD_SECONDS:=5}"
cd "$SCRATCH"
chmod 777 .

await() {
    timeout 30 sh -c "until $1 >/dev/null 2>&1; do sleep 0.1; done"
}

# account NAME: prints the figures of the traces NAME.ctf*.
account() {
    memgc report --json "$1".ctf* >report.json
    local when rest total
    for when in peak end; do
        read -r rest total < <(jq -r ".rss.$when | \"\(.unexplained_bytes | fabs) \(.rss_bytes)\"" report.json)
        result "$1, $when: resident, MiB" %.1f "$total / 1048576"
        result "$1, $when: unexplained, %" %.1f "100 * $rest / $total" '< 10'
    done
}

measure_redis() {
    memgc record -o redis.ctf -- redis-server --port 0 --unixsocket redis.socket --save '' \
        --enable-debug-command yes >/dev/null &
    await 'redis-cli -s redis.socket ping'
    redis-cli -s redis.socket debug populate "$KEYS" key 100 >/dev/null
    redis-cli -s redis.socket flushall >/dev/null
    sleep 1
    redis-cli -s redis.socket shutdown nosave
    wait $!
    account redis
}

measure_nginx() {
    head -c 20000 /dev/urandom | base64 >index.html
    cat >nginx.conf <<END
daemon off; worker_processes 4; pid nginx.pid; error_log stderr;
events { worker_connections 4096; }
http {
    access_log off; gzip on;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    server { listen unix:$SCRATCH/nginx.socket; root $SCRATCH; }
}
END
    memgc record -o nginx.ctf -- nginx -e stderr -p "$SCRATCH" -c nginx.conf &
    await 'test -S nginx.socket'
    curl -s --compressed -Z --unix-socket nginx.socket "http://localhost/?[1-$((400 * LOAD_SECONDS))]" >/dev/null 2>&1
    kill -QUIT "$(<nginx.pid)"
    wait $!
    account nginx
}

measure_postgresql() {
    local as_user=()
    ((EUID != 0)) || as_user=(setpriv --reuid nobody --regid nogroup --clear-groups)
    export PGHOST=$SCRATCH PGUSER=bench PGDATABASE=postgres
    "${as_user[@]}" initdb --no-sync -A trust -U bench -D data >/dev/null
    "${as_user[@]}" memgc record -o postgresql.ctf -- \
        postgres -D data -k "$SCRATCH" -c listen_addresses= -c fsync=off 2>postgresql.log &
    await pg_isready
    pgbench -i -q -s 2 2>/dev/null
    pgbench -c 8 -T "$LOAD_SECONDS" >/dev/null 2>&1
    kill -INT "$(head -n 1 data/postmaster.pid)"
    wait $!
    account postgresql
}

heading 'RSS left unexplained'
for folder in /usr/lib/postgresql/*/bin; do PATH=$PATH:$folder; done
have jq || exit 0
if have redis-server; then measure_redis; fi
if have nginx && have curl; then measure_nginx; fi
if have postgres; then measure_postgresql; fi
