# shellcheck shell=bash disable=SC2034,SC2154 # field.sh reads the table, and sets `truth`
# The programs of the field trial. Each has three functions:
#
#   prepare_NAME            once, in $SCRATCH; fails if the program is not installed
#   start_NAME RECORDER...  becomes the program, under the recorder if there is one
#   load_NAME               makes requests, of which each leaks LEAK_BYTES if $truth is `leaks`
#
# Servers listen on a socket in the run's folder. Workers read the pipe `requests`.
FIELD=$SRCDIR/bench/verdicts/field
PATH+=:/usr/sbin$(printf ':%s' /usr/lib/postgresql/*/bin)
export LEAK_BYTES=32000 PYTHONDONTWRITEBYTECODE=1

# What the first suspect or its callers must match. PHP's heap is one that memgc cannot see into.
declare -A planted_site=(
    [redis]='hashType|hsetCommand' [nginx]=planted [postgresql]=set_config [gunicorn]=planted
    [glib]=planted [cxx]=planted [php]='' [lua]='luaL_pushresult|lua_pushlstring'
)

# if_leaking TEXT
if_leaking() {
    [[ $truth == innocent ]] || echo "$1"
}

# A hash gains a field with each request.
prepare_redis() {
    have redis-server
}
start_redis() {
    exec "$@" redis-server --port 0 --unixsocket socket --save ''
}
load_redis() {
    await redis-cli -s socket ping
    pace "set cache:{slot} {text}$(if_leaking $'\nhset sessions {n} {text}')" | redis-cli -s socket
}

# A library in the workers keeps a buffer for each connection.
prepare_nginx() {
    have nginx && cc -g -O2 -shared -fPIC -o plugin.so "$FIELD/plugin.c"
}
start_nginx() {
    seq 5000 >page.html
    cat >nginx.conf <<END
daemon off; worker_processes 2; pid nginx.pid; env LEAK_BYTES; events {}
http {
    access_log off; ssi on; client_body_temp_path temp; proxy_temp_path temp;
    fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
    server { listen unix:$PWD/socket; root $PWD; }
}
END
    LD_PRELOAD=$(if_leaking "$SCRATCH/plugin.so") exec "$@" nginx -p "$PWD" -c nginx.conf -e stderr
}
load_nginx() {
    await test -S socket
    pace --http socket /page.html
}

# A session defines a new setting with each request.
prepare_postgresql() {
    have postgres || return
    owner=()
    ((UID != 0)) || owner=(setpriv --reuid 65534 --regid 65534 --clear-groups)
    mkdir -m 777 template
    "${owner[@]}" initdb -N -A trust -U bench template/data >/dev/null
}
start_postgresql() {
    cp -a ../template/data data
    exec "${owner[@]}" "$@" postgres -D data -k "$PWD" -h '' -p 5432 -c fsync=off
}
load_postgresql() {
    local session=(psql -h "$PWD" -p 5432 -U bench -qAt -v ON_ERROR_STOP=1 postgres)
    await "${session[@]}" -c 'create table notes as select generate_series(0, 99) id, 0 hits'
    pace "update notes set hits = {n} where id = {slot}; select count(*) from notes;
        select length(set_config('app.note$(if_leaking '{n}')', '{text}', false));" | "${session[@]}"
}

prepare_gunicorn() {
    have gunicorn
}
start_gunicorn() {
    exec "$@" gunicorn --workers 2 --bind unix:socket --pythonpath "$FIELD" app:application
}
load_gunicorn() {
    await test -S socket
    pace --http socket "/$truth?{n}"
}

load_worker() {
    pace "$truth {n} {text}" >requests
}

prepare_glib() {
    local flags
    read -ra flags < <(pkg-config --cflags --libs glib-2.0) &&
        cc -g -O2 -o daemon "$FIELD/daemon.c" "${flags[@]}"
}
start_glib() {
    exec "$@" ../daemon <requests
}
load_glib() {
    load_worker
}

prepare_cxx() {
    have c++ && c++ -g -O2 -pthread -o service "$FIELD/service.cc"
}
start_cxx() {
    exec "$@" ../service <requests
}
load_cxx() {
    load_worker
}

prepare_php() {
    have php
}
start_php() {
    exec "$@" php "$FIELD/worker.php" <requests
}
load_php() {
    load_worker
}

prepare_lua() {
    have lua5.4
}
start_lua() {
    exec "$@" lua5.4 "$FIELD/worker.lua" <requests
}
load_lua() {
    load_worker
}
