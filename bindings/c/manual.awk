# Turns grace.h into grace.3, so that the header stays the one reference.
BEGIN {
    print ".TH GRACE 3 \"\" \"grace " version "\" \"Library Functions Manual\""
    print ".SH NAME\ngrace \\- graceful shutdown for a whole process"
    print ".SH SYNOPSIS\n.nf\n#include <grace.h>\n\ncc ... $(pkg\\-config \\-\\-cflags \\-\\-libs grace)\n.fi"
    print ".SH DESCRIPTION"
}
/^\/\*$/ { in_preamble = 1; next }
/^\/\*\*$/ { comment = ""; declaration = ""; in_entry = 1; next }
/^ \*\/$/ { if (in_preamble) print ".SH DEFINITIONS"; in_preamble = 0; next }
/^ \*/ {
    line = substr($0, 4)
    if (!in_preamble) comment = comment (line == "" ? ".IP" : line) "\n"
    else if (sub(/^- /, "", line)) print ".IP \\(bu 2\n" line
    else { sub(/^ +/, "", line); print (line == "" ? ".PP" : line) }
    next
}
in_entry {
    sub(/^ +/, " ")
    declaration = declaration $0
    if (/;$/ || /^#define/) { printf ".TP\n.B %s\n%s", declaration, comment; in_entry = 0 }
}
END {
    print ".SH ENVIRONMENT"
    print ".TP\n.BR GRACE_DEADLINE \", \" GRACE_DELAY\nSuch as 30, 1.5s, 500ms or 1m30s. They override the code."
    print ".TP\n.B GRACE_REPORT\nA path for the JSON report; %p is the pid."
    print ".TP\n.B GRACE_LOG\noff, warn (the default) or info."
    print ".SH SEE ALSO\n.BR grace (1)"
}
