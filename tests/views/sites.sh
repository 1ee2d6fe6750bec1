#!/bin/bash
# Own sites, patterns, and the order of rows.
# shellcheck source=tests/views/support.sh
source "$(dirname "$0")/support.sh"

program() {
    compose "$1" <<'END'
        info 1
        malloc 50 50 _start,main,each@list.c:3,caml_apply2,rows@rows.c:7,xmalloc@util.c:2
        malloc 40 40 _start,main,index@rows.c:9,palloc,alloc_block,app+0x30@app
        malloc 30 30 _start,main,serve,app+0x10@app,app+0x20@app
        malloc 20 20 _start,main,app+0x40@app,xmalloc@util.c:2
        malloc 10 10 _start,main,alloc_request@web.c:4
        malloc 5 5 _start,_dl_init
END
}

test_own_sites_pass_over_wrappers_and_keep_the_total() {
    program t
    local own='rows=50 index=40 serve=30 app+0x40=20 alloc_request=10 _dl_init=5'
    assert_equal "$(functions --site own t)" "$own"
    assert_equal "$(functions --site own --tree callers t)" "$own"
    assert_equal "$(query .total_bytes report --site innermost t)" "$(query .total_bytes report t)"
    assert_equal "$(query '[.sites[].via]' report --site own t)" \
        '["xmalloc","palloc","app+0x10","xmalloc",null,null]'
}

test_text_and_json_have_own_sites_and_folded_stacks_the_innermost() {
    program t
    memgc report t | grep 'rows  rows.c:7  via xmalloc$' >/dev/null
    memgc export --format html t | grep '"palloc"' >/dev/null
    local first='.sites[0] | [.function, .via]'
    assert_equal "$(query "$first" report t)" '["rows","xmalloc"]'
    assert_equal "$(query "$first" report --site innermost t)" '["xmalloc",null]'
    memgc export --format folded t | grep '^_start;main;.*;rows;xmalloc ' >/dev/null
    memgc export --format folded --site own t | grep '^main;index ' >/dev/null
}

test_the_user_extends_and_overrules_the_rule() {
    program t
    assert_equal "$(functions -n 2 --library rows.c t)" 'each=50 main=40'
    assert_equal "$(functions -n 2 --own xmalloc t)" 'xmalloc=70 index=40'
}

test_top_has_own_sites_and_filters() {
    program t
    memgc top t >out
    assert_match 'rows  rows.c:7  via xmalloc$' out
    memgc top --site innermost --ignore index t >out
    assert_match 'xmalloc  util.c:2$' out
    assert_no_match 'app.0x30' out
    memgc top --min-lifetime 0 t >out
    assert_match '400 B .* rows ' out
}

test_interpreted_frames_are_judged_by_the_language_that_the_trace_names() {
    local name
    for name in python future; do
        compose "$name" <<END
            info 1
            fact interpreter 0 $name
            malloc 2 2 main,run@app:3,__create_fn__@<string>:9,native:0
            malloc 1 1 main,run@app:4,xmalloc@app:5,native:0
END
    done
    assert_equal "$(functions python)" 'run=2 xmalloc=1'
    assert_equal "$(functions future)" '__create_fn__=2 xmalloc=1'
}

test_each_frame_is_judged_by_its_own_interpreter() {
    compose t <<'END'
        info 1
        fact interpreter 1 python
        fact interpreter 2 future
        malloc 2 2 main:0,2!run@app:3,1!__create_fn__@<string>:9,native:0
        malloc 1 1 main:0,1!run@app:4,2!__create_fn__@<string>:9,native:0
END
    assert_equal "$(functions t)" 'run=2 __create_fn__=1'
}

test_a_stack_that_is_all_library_keeps_its_most_telling_frame() {
    local glib='|usr|lib|libglib.so'
    compose t <<END
        info 1
        malloc 3 3 _start,g_main_run@$glib,g_source_new@$glib,g_malloc@$glib
        malloc 2 2 _start,main,serve@a.c:1,g_main_run@$glib,app+0x10@app
        malloc 1 1 _start,main,serve@a.c:2,libglib.so+0x20@$glib,g_malloc@$glib
END
    local view
    for view in --group=line --focus=_start; do
        assert_equal "$(query '[.sites[] | .function, .via]' report $view t)" \
            '["g_source_new","g_malloc","app+0x10",null,"serve","libglib.so"]'
    done
    assert_equal "$(functions -n 1 --own libglib t)" 'g_source_new=3'
    assert_equal "$(functions -n 1 --own g_malloc t)" 'g_malloc=4'
}

# The host stands where a package manager would put it.
test_a_plug_in_is_charged_for_what_its_installed_host_does_for_it() {
    need jq cc
    mkdir -p miniconda3/bin
    cat >host.c <<'END'
#include <stdlib.h>
void handle(void);
void *volatile last;
void host_add_header(size_t bytes) { last = malloc(bytes); }
int main(void) { host_add_header(2000000), handle(); }
END
    cat >plug.c <<'END'
#include <stddef.h>
void host_add_header(size_t bytes);
void handle(void) { host_add_header(3000000); }
END
    cc -g -shared -fPIC plug.c -o plug.so
    cc -g -rdynamic host.c "$PWD/plug.so" -o host
    cp host miniconda3/bin
    sites() { query '[.sites[:2][] | .function, .via]' report "$@" t; }

    memgc record --rate 1 -o t -- miniconda3/bin/host
    assert_equal "$(sites)" '["handle","host_add_header","host_add_header",null]'
    assert_equal "$(sites --focus main)" "$(sites)"
    memgc record --rate 1 -o t -- ./host
    assert_equal "$(query '.sites[0].function' report t)" '"host_add_header"'
}

test_a_python_package_is_claimed_by_its_name() {
    local numpy='|env|site-packages|numpy'
    compose t <<END
        info 1
        fact interpreter 0 python
        malloc 3 3 run@app.py:1,ones@$numpy|numeric.py:7,array_empty@$numpy|core.so:0
        malloc 2 2 run@app.py:2,array_zeros@$numpy|core.so:0,new_data@$numpy|core.so:0
        malloc 1 1 run@app.py:3,load@${numpy}doc|load.py:1
END
    assert_equal "$(functions --own numpy t)" 'ones=3 array_zeros=2 run=1'
}

test_a_python_line_that_leaks_in_native_code_shows_those_frames() {
    local step python=eval@python3:0
    {
        echo 'info 1' && echo 'fact interpreter 0 python'
        for step in {1..100}; do
            echo "at ${step}0000"
            echo "malloc 900 900 run@app.py:1,$python,encode@ext.so:0,make_table@ext.so:0"
            echo "malloc 500 500 run@app.py:2,$python"
        done
    } | compose t
    assert_equal "$(query '[.leak_suspects[] | [.line, .native_frames[]?.function]]' report t)" \
        '[[1,"make_table","encode"],[2]]'
    memgc report t >out
    assert_match '^ +in +make_table  ext.so$' out
}

# A library that keeps a block and calls back, as a shared one in a conda environment and in the
# program's own folder, and as a static one.
test_a_real_library_is_passed_over_unless_it_is_the_programs() {
    need jq cc
    mkdir -p var/lib/env/{lib,conda-meta} own/lib
    cat >table.c <<'END'
#include <stdlib.h>
void *volatile rows;
void table_grow(void) { rows = malloc(3000000); }
void table_each(void (*visit)(void)) { table_grow(), visit(); }
END
    cat >app.c <<'END'
#include <stdlib.h>
void table_each(void (*visit)(void));
void *volatile last;
void visit(void) { last = malloc(2000000); }
void load(void) { table_each(visit); }
int main(void) { load(); }
END
    cc -g -shared -fPIC table.c -o var/lib/env/lib/libtable.so
    cp var/lib/env/lib/libtable.so own/lib
    cc -c table.c
    cc -g app.c -Lown/lib -ltable -o shared
    cc -g app.c table.o -o static
    sites() { query '[.sites[:2][] | .function, .via]' report "$@" t; }

    LD_LIBRARY_PATH=$PWD/own/lib memgc record -o t -- ./shared
    assert_equal "$(sites)" '["table_grow",null,"visit",null]'
    memgc record -o t -- ./static
    assert_equal "$(sites)" '["load","table_each","visit",null]'
    LD_LIBRARY_PATH=$PWD/var/lib/env/lib memgc record -o t -- ./shared
    rm -r var
    assert_equal "$(sites)" '["load","table_each","visit",null]'
    assert_equal "$(sites --own libtable)" '["table_grow",null,"visit",null]'
}

test_objects_can_order_the_rows() {
    compose t <<'END'
        info 0.01
        malloc 1000 10 main,large
        malloc 1 1 main,tiny
END
    assert_equal "$(functions --sort objects t)" 'tiny=1 large=10'
    assert_equal "$(query '[.tree[].function]' report --sort objects --tree callers --min-share 0% t)" \
        '["tiny","large"]'
}

# The functions of the real program below that have the most bytes.
largest() {
    query "[.sites[:$1][].function | sub(\"[(].*\"; \"\")]" report --group function "${@:2}" t
}

test_a_real_program_of_containers() {
    need jq c++
    built_with HAVE_LIBIBERTY || skip "built without libiberty"
    mkdir vendor
    echo '#include <string>
        __attribute__((noinline)) inline std::string *copy(const std::string &s) {
            return new std::string(s);
        }' >vendor/copy.h
    cat >app.cc <<'END'
#include "vendor/copy.h"
#include <vector>
auto &ids = *new std::vector<long>;
std::string *volatile last;
__attribute__((noinline)) void load_ids() { ids.resize(1000000); }
__attribute__((noinline)) void remember(const std::string &text) { last = copy(text + text); }
int main() { load_ids(); for (int i = 0; i < 10; i++) remember(std::string(100000, 'x')); }
END
    c++ -g -O1 app.cc -o app
    memgc record --rate 1 -o t -- ./app
    memgc report --json --site own --focus '^load_ids' t >json
    assert_match 'load_ids\(' json

    assert_equal "$(largest 2 --by live --site own)" '["load_ids","copy"]'
    assert_equal "$(largest 2 --by live --hide std::)" '["load_ids","copy"]'
    assert_equal "$(largest 2 --by live --library vendor/)" '["load_ids","remember"]'
    assert_equal "$(largest 1 --site own --focus 'remember(std::')" '["remember"]'
    assert_equal "$(largest 1 --site own --focus 'std::vector<long')" '["load_ids"]'
    assert_equal "$(largest 9 --focus vendor)" '[]'
    assert_equal "$(query '.total_bytes > 0' report --focus libc t)" true
}

test_a_trace_has_the_same_sites_once_its_program_is_gone() {
    need jq cc
    cat >app.c <<'END'
#include <stdlib.h>
#define NAMED __attribute__((noinline))
void *volatile last;
volatile size_t unit = 800;
NAMED void *xmalloc(size_t size) { void *block = malloc(size); if (!block) abort(); return block; }
NAMED void *make_row(void) { return xmalloc(3 * unit); }
NAMED void *make_key(void) { return malloc(2 * unit); }
NAMED void make_name(void) { last = xmalloc(unit); }
int main(void) { last = make_row(), last = make_key(), make_name(); }
END
    cc -g -O2 -Wl,--build-id app.c -o app
    memgc record --rate 1 -o t -- ./app
    views() {
        memgc report t
        memgc report --json --tree callers t
        memgc report --json --focus make_row t
        memgc export --format folded --site own t
    }
    views >before
    assert_match 'make_name  .*app.c:8  via xmalloc$' before
    rm app
    views >after
    cmp before after
}

test_a_program_has_the_name_of_its_link_but_not_of_its_script() {
    need jq
    ln -s "$BASH" alias
    memgc record -o t -- ./alias -c :
    assert_equal "$(query .executable info t)" "\"$(pwd -P)/alias\""
    echo "#!$BASH" >script
    chmod +x script
    memgc record -o u -- ./script
    assert_equal "$(query .executable info u)" "\"$(realpath "$BASH")\""
}

run_tests
