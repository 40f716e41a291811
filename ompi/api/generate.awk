# Turns functions.txt into one of the files that depend on it:
#
#   awk -v make=header -f generate.awk functions.txt mpi.h.in    mpi.h
#   awk -v make=api -f generate.awk functions.txt                the prototypes of api_*
#   awk -v make=entries -f generate.awk functions.txt            the MPI_* and PMPI_* functions
#   awk -v make=absent -f generate.awk functions.txt             docs/not-offered.md
#   awk -v make=offered -f generate.awk functions.txt            tern_info's list of functions

# Sets kind, result, name, count, has_twin, and for each parameter its parts in arrays.
function parse(line,    open, list, i, rest, types) {
    kind = $1
    result = $2
    open = index(line, "(")
    name = $3
    sub(/\(.*/, "", name)
    list = substr(line, open + 1, length(line) - open - 1)
    count = list == "void" ? 0 : split(list, text, ", ")
    variadic = count && text[count] == "..."
    count -= variadic
    has_twin = 0
    for (i = 1; i <= count; i++) {
        rest = text[i]
        qualifier[i] = sub(/^const /, "", rest) ? "const " : ""
        optional[i] = sub(/\?$/, "", rest)
        types = rest
        sub(/ .*/, "", types)
        declarator[i] = substr(rest, length(types) + 2)
        narrow[i] = wide[i] = types
        sub(/\|.*/, "", narrow[i])
        sub(/.*\|/, "", wide[i])
        has_twin = has_twin || narrow[i] != wide[i]
        variable[i] = declarator[i]
        gsub(/\*|\[[0-9]*\]/, "", variable[i])
        as_integers[i] = narrow[i] != wide[i] && variable[i] != declarator[i]
    }
}

function joined(list, item) {
    return list == "" ? item : list ", " item
}

# `form` is "" or "_c" for an entry point, or "api".
function parameters(form,    i, list) {
    for (i = 1; i <= count; i++)
        if (form == "api" && as_integers[i])
            list = joined(list, "struct integers " variable[i])
        else
            list = joined(list, qualifier[i] (form == "" ? narrow[i] : wide[i]) " " declarator[i])
    if (variadic && form != "api")
        list = joined(list, "...")
    return "(" (list == "" ? "void" : list) ")"
}

function api_call(    i, list) {
    for (i = 1; i <= count; i++)
        list = joined(list, as_integers[i] ? "INTEGERS(" variable[i] ")" : variable[i])
    return "api_" tolower(name) "(" list ")"
}

function first_handle(type, skipped,    i) {
    for (i = 1; i <= count; i++)
        if (narrow[i] == type && variable[i] == declarator[i] && !skipped--)
            return variable[i]
    return toupper(type) "_NULL"
}

function must_not_be_null(i) {
    return declarator[i] ~ /^\*+[a-z_]+$/ && !optional[i] && narrow[i] !~ /^void$|^MPI_Status$|_function/
}

function print_entry(form,    i, site, entry, owner) {
    owner = site = "\"MPI_" name form "\", " first_handle("MPI_Comm")
    entry = "entry_"
    if (kind == "file") {
        owner = "\"MPI_" name form "\", " first_handle("MPI_File")
        entry = "entry_file_"
    } else if (first_handle("MPI_Win") != "MPI_WIN_NULL") {
        owner = "\"MPI_" name form "\", " first_handle("MPI_Win")
        entry = "entry_window_"
    } else if (first_handle("MPI_Session") != "MPI_SESSION_NULL") {
        owner = "\"MPI_" name form "\", " first_handle("MPI_Session")
        entry = "entry_session_"
    } else if (first_handle("MPI_Comm") == "MPI_COMM_NULL" && first_handle("MPI_Group") != "MPI_GROUP_NULL") {
        owner = "\"MPI_" name form "\", entry_session_of_groups(" first_handle("MPI_Group") ", " first_handle("MPI_Group", 1) ")"
        entry = "entry_session_"
    }
    print (kind == "hot" ? "FLATTEN " : "") "EXPORTED " result " PMPI_" name form parameters(form) "\n{"
    if (kind == "absent") {
        print "    return entry_not_offered(" site ");"
    } else if (kind == "value") {
        print "    return " api_call() ";"
    } else {
        if (kind != "anytime")
            print "    if (UNLIKELY(!runtime_is_running()))\n        return entry_not_running(" site ");"
        for (i = 1; i <= count; i++)
            if (must_not_be_null(i))
                print "    if (UNLIKELY(!" variable[i] "))\n        return " entry "null(" owner ", \"" variable[i] "\");"
        print "    return " entry "result(" owner ", " api_call() ");"
    }
    print "}\nALIAS(MPI_" name form ", PMPI_" name form ");\n"
}

function handle(form) {
    if (make == "header") {
        prototypes = prototypes result " MPI_" name form parameters(form) ";\n"
        prototypes = prototypes result " PMPI_" name form parameters(form) ";\n"
    } else if (make == "entries") {
        print_entry(form)
    } else if (make == "offered") {
        printf "{\"MPI_%s%s\", %d},\n", name, form, kind != "absent"
    } else if (make == "absent" && kind == "absent" && !absent_count[topic]++) {
        absent_topic[++absent_topics] = topic
        first_absent[topic] = name
    }
}

BEGIN {
    if (make == "api")
        print "#pragma once\n#include \"ompi/core/integers.h\"\n"
    if (make == "entries")
        print "#include \"ompi/api/entry.h\"\n#pragma GCC diagnostic ignored \"-Wunused-parameter\"\n"
}

FILENAME ~ /\.in$/ {
    if (/@FUNCTIONS@/)
        printf "%s", prototypes
    else
        print
    next
}

/^#|^$/ { next }

/^\[/ {
    topic = substr($0, 2, length($0) - 2)
    prototypes = prototypes "\n/* " topic " */\n"
    next
}

{
    parse($0)
    handle("")
    if (has_twin)
        handle("_c")
    if (make == "api" && kind != "absent")
        print result " api_" tolower(name) parameters("api") ";"
}

END {
    if (make == "absent") {
        print "# Functions not offered\n"
        print "These link, but fail with `MPI_ERR_UNSUPPORTED_OPERATION`, which by default ends the job."
        print "`tern_info --functions` lists them by name. There are no Fortran bindings.\n"
        print "| Topic | Functions | For example |\n|---|--:|---|"
    }
    for (i = 1; i <= absent_topics; i++) {
        topic = absent_topic[i]
        print "| " topic " | " absent_count[topic] " | `MPI_" first_absent[topic] "` |"
    }
}
