# Turns the page into C string literals, with its style sheets and scripts inside it.
#
#   awk -f embed.awk page/index.html
#
# Each script stays a module of its own: an import map gives it as a data: URL. Such a URL is no
# base for a relative one, so `from "./dom.js"` becomes `from "dom.js"`.

function literal(text,    i, c, quoted) {
    for (i = 1; i <= length(text); i++) {
        c = substr(text, i, 1)
        quoted = quoted (index("\\\"?", c) ? "\\" : "") c
    }
    return quoted
}

function emit(line) {
    print "\"" literal(line) "\\n\","
}

function emit_part(text) {
    print "\"" literal(text) "\","
}

# The name of the file that a tag or an import refers to.
function file_in(line) {
    match(line, /[a-z]+\.(css|js)"/)
    return substr(line, RSTART, RLENGTH - 1)
}

# Sets `line`, and returns 0 at the end of the file.
function next_line(name,    status) {
    if ((status = (getline line < (folder name))) < 0) {
        print "embed.awk: cannot read " folder name > "/dev/stderr"
        exit 1
    }
    return status
}

function want(name) {
    if (!wanted[name]++)
        modules[++module_count] = name
}

# Escapes what would end the URL, the JSON string around it, or the script element around that.
function emit_module(name) {
    emit_part("\"" name "\": \"data:text/javascript;charset=utf-8,")
    while (next_line(name)) {
        if (sub(/ from "\.\//, " from \"", line))
            want(file_in(line))
        gsub(/%/, "%25", line)
        gsub(/#/, "%23", line)
        gsub(/"/, "%22", line)
        gsub(/</, "%3C", line)
        gsub(/\\/, "%5C", line)
        emit_part(line "%0A")
    }
    emit_part("//%23 sourceURL=" name "\"")
}

FNR == 1 {
    folder = FILENAME
    sub(/[^\/]*$/, "", folder)
}

/^<link rel="stylesheet"/ {
    emit("<style>")
    while (next_line(file_in($0)))
        emit(line)
    emit("</style>")
    next
}

/^<script type="module"/ {
    emit("<script type=\"importmap\">{\"imports\": {")
    want(file_in($0))
    for (number = 1; number <= module_count; number++) {
        emit_module(modules[number])
        emit(number < module_count ? "," : "")
    }
    emit("}}</script>")
    emit("<script type=\"module\">import \"" modules[1] "\";</script>")
    next
}

{ emit($0) }
