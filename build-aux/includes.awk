# Checks each #include against the table of folders in docs/architecture.md.
#
#   awk -f includes.awk docs/architecture.md SOURCE...
#
# A file belongs to the row with the longest path that leads to it. It may include its own row,
# base/, the table of allocators, and whatever lies under the paths in its row's last column. A row
# may name only rows above it, so the table has no cycle. A * in a row's path makes each such folder
# a row of its own.
#
# It also keeps ptrace, and the procfs paths of other processes, in tools/target/.

function complain(message) {
    printf "%s:%d: %s\n", FILENAME, FNR, message
    failed = 1
}

# Returns the folder that a path belongs to, or "", and sets `row` to that folder's row.
function folder_of(path,    candidate, pattern, folder) {
    for (candidate in uses) {
        pattern = candidate
        gsub(/\*/, "[^/]+", pattern)
        if (match(path, "^" pattern) && RLENGTH > length(folder)) {
            folder = substr(path, 1, RLENGTH)
            row = candidate
        }
    }
    return folder
}

function is_listed(prefix,    candidate) {
    for (candidate in uses)
        if (index(candidate, prefix) == 1)
            return 1
    return 0
}

function may_use(user, path,    allowed, count, i) {
    count = split("base/ trace/allocators " uses[user], allowed, " ")
    for (i = 1; i <= count; i++)
        if (index(path, allowed[i]) == 1)
            return 1
    return 0
}

NR == FNR {
    if (/^\| Folder /)
        in_table = 1
    else if (!/^\|/)
        in_table = 0
    if (!in_table || split($0, cells, "|") != 5 || split(cells[2], quoted, "`") != 3)
        next
    name = quoted[2]
    count = split(cells[4], quoted, "`")
    list = ""
    for (i = 2; i < count; i += 2) {
        if (!is_listed(quoted[i]))
            complain(name " may use " quoted[i] ", which is no row above it")
        list = list " " quoted[i]
    }
    uses[name] = list
    next
}

FNR == 1 {
    own_folder = folder_of(FILENAME)
    own_row = row
    if (own_folder == "")
        complain("its folder is not in the table of docs/architecture.md")
}

own_folder != "" && /^#[ \t]*include[ \t]*("|<memgc)/ {
    split($0, parts, /["<>]/)
    path = parts[2]
    if (path ~ /^memgc[.\/]/)
        path = (path == "memgc/trace.h" ? "trace" : "runtime") "/include/" path
    if (folder_of(path) != own_folder && !may_use(own_row, path))
        complain(own_folder " may not include " path ": see docs/architecture.md")
}

FILENAME ~ /^tools\// && FILENAME !~ /^tools\/target\// &&
    /(^|[^[:alnum:]_])ptrace\([^0-9]|"[^"]*\/proc\/(%|"[^,)])/ {
    complain("only tools/target/ may use ptrace, or build a path in another process's /proc")
}

END {
    exit failed
}
