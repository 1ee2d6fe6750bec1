# Turns the page into C string literals, one a line, with its style sheets and scripts inside it.
#
#   awk -f embed.awk page/index.html
#
# The scripts are modules, each put after those that it imports. They end up in one scope, so an
# import takes one line, renames nothing, and no two modules have a top-level name in common.

function emit(line,    i, c, text) {
    for (i = 1; i <= length(line); i++) {
        c = substr(line, i, 1)
        text = text (index("\\\"?", c) ? "\\" : "") c
    }
    print "\"" text "\\n\","
}

# The name of the file that a tag or an import refers to.
function file_in(line) {
    match(line, /[a-z]+\.(css|js)"/)
    return substr(line, RSTART, RLENGTH - 1)
}

function include(name,    line, status) {
    if (included[name]++)
        return
    while ((status = (getline line < (folder name))) > 0) {
        if (line ~ /^import /) {
            include(file_in(line))
        } else {
            sub(/^export /, "", line)
            emit(line)
        }
    }
    if (status < 0) {
        print "embed.awk: cannot read " folder name > "/dev/stderr"
        exit 1
    }
}

FNR == 1 {
    folder = FILENAME
    sub(/[^\/]*$/, "", folder)
}

/^<link rel="stylesheet"/ {
    emit("<style>")
    include(file_in($0))
    emit("</style>")
    next
}

/^<script type="module"/ {
    emit("<script type=\"module\">")
    include(file_in($0))
    emit("</script>")
    next
}

{ emit($0) }
