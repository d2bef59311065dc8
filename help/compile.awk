# Turns the topic files into one C string literal: "NAME\0BODY\0" for each topic in turn.
# One string needs no relocations, so the topics cost a process nothing until it reports.

function quoted(text,    result, position, letter) {
    for (position = 1; position <= length(text); position++) {
        letter = substr(text, position, 1)
        result = result (index("\\\"?", letter) ? "\\" : "") letter
    }
    return result
}

function refuse(why) {
    print FILENAME ":" FNR ": " why | "cat >&2"
    exit 1
}

BEGIN { print "\"\"" }

FNR == 1 { topic = "" }

{ sub(/[ \t\r]+$/, "") }

/^#/ { next }

/^\[[a-z0-9-]+\]$/ {
    topic = substr($0, 2, length($0) - 2)
    if (topic in defined)
        refuse("the topic " topic " is already defined in " defined[topic])
    defined[topic] = FILENAME

    print (count++ ? "\"\\0\" " : "") "\"" topic "\\0\""
    blank = 0
    next
}

# A blank line is held back until more text follows, so that no body ends in one.
$0 == "" { blank = 1; next }

topic == "" { refuse("text before the first [topic]") }

{
    print "\"" (blank ? "\\n" : "") quoted($0) "\\n\""
    blank = 0
}
