# Reads sdt/probes.def, and then checks scripts against it. With -v list=1 it prints each probe with
# its parameters instead.
#
# A script reads an argument only as `PARAMETER = ARGUMENT`, where the argument may be wrapped in a
# call, and only after it has named the probe. With -v complete=1 it must read them all.

function complain(where, message) {
    print where ": " message
    failed = 1
}

function define(text,    name, count, declarations, i) {
    sub(/^PROBE\(/, "", text)
    name = text
    sub(/,.*/, "", name)
    sub(/^[^(]*\(/, "", text)
    sub(/\).*/, "", text)
    count = split(text, declarations, ",")
    arity[name] = count
    signature = name
    for (i = 1; i <= count; i++) {
        sub(/.*[ *]/, "", declarations[i])
        parameter[name, i] = declarations[i]
        signature = signature " " declarations[i]
    }
    if (list)
        print signature
}

function check(statement,    position, variable) {
    if (!match(statement, /arg[0-9]+/))
        return
    # stap counts from 1, and bpftrace from 0.
    position = substr(statement, RSTART + 3, RLENGTH - 3) + (FILENAME ~ /\.bt$/)
    variable = statement
    sub(/ = .*/, "", variable)
    sub(/.*[ {$]/, "", variable)
    if (!((probe, position) in parameter) || variable != parameter[probe, position])
        complain(FILENAME ":" FNR, variable " is not argument " position " of " probe)
    was_read[probe, position] = 1
}

FNR == NR {
    if (/^PROBE\(/)
        definition = $0
    else if (definition != "")
        definition = definition $0
    if (definition ~ /\)$/) {
        define(definition)
        definition = ""
    }
    next
}

/^ *(#|\/\/)/ { next }

match($0, /mark\("[^"]*"/) || match($0, /^usdt::\*gc:[^ ]*/) {
    probe = substr($0, RSTART, RLENGTH)
    gsub(/^mark\("|"$|^usdt::\*gc:/, "", probe)
    if (!(probe in arity))
        complain(FILENAME ":" FNR, "there is no probe " probe)
}

{
    count = split($0, statements, /[;{]/)
    for (i = 1; i <= count; i++)
        check(statements[i])
}

END {
    for (key in parameter) {
        split(key, parts, SUBSEP)
        if (complete && !(key in was_read))
            complain(FILENAME, parameter[key] " of " parts[1] " is missing")
    }
    exit failed
}
