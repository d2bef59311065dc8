# Bash completion for oob, oobrun, oob-ping and oob-info.
#
# The options, and which of them take what, are read from each command's --help, so this file does
# not go stale. It needs nothing from the bash-completion package.

# The option column of --help: a line for each option, such as "-s, --size BYTES".
_oob_option_lines() {
    "$@" --help 2>/dev/null | sed -nE 's/^ {2,6}(-[^ ]*( [^ ]+)*).*/\1/p'
}

# _oob_placeholder LINES OPTION: what the option takes, such as FILE, if anything.
_oob_placeholder() {
    local -a words

    while read -ra words; do
        if [[ " ${words[*]%,} " == *" $2 "* ]]; then
            printf '%s\n' "${words[@]%,}" | grep -v '^-' | xargs
            return
        fi
    done <<<"$1"
}

# _oob_values COMMAND OPTION: the words that an option's value can be.
_oob_values() {
    local info=oob-info

    [[ $1 == */* ]] && info=${1%/*}/oob-info
    case $2 in
    --explain) "$info" --topics ;;
    --set | -o) "$info" --options | sed -nE 's/^([a-z_]+) .*/\1=/p' ;;
    --device) ls /sys/class/infiniband ;;
    --iface) ls /sys/class/net ;;
    --link) echo auto ud udp ;;
    --launcher) echo ssh slurm fork ;;
    --pmi) echo all pmi1 pmix none ;;
    --map-by) echo slot node seq hwthread core l2cache l3cache numa package ;;
    --rank-by) echo slot node fill span ;;
    --display) echo map allocation bindings ;;
    --bind-to) echo none hwthread core l2cache l3cache numa package ;;
    esac 2>/dev/null
}

# _oob_has_program LINES FIRST: whether the program has been named already, at or after word number
# FIRST, so that the rest are its arguments.
_oob_has_program() {
    local index named=1
    local -a values

    for ((index = $2; index < COMP_CWORD; index++)); do
        case $named,${COMP_WORDS[index]} in
        *,:) if [[ $COMP_LINE == *' : '* ]]; then named=1; else ((index++)); fi ;;
        0,*) ;;
        *,=) ((index++)) ;;
        *,-*)
            read -ra values < <(_oob_placeholder "$1" "${COMP_WORDS[index]}")
            [[ ${COMP_WORDS[index + 1]} == = ]] || ((index += ${#values[@]}))
            ;;
        *) named=0 ;;
        esac
    done
    return $named
}

_oob_complete() {
    local command=$1 word=$2 previous=$3 lines placeholder runs=''
    local -a asked=("$command")

    COMPREPLY=()
    if [[ ${command##*/} == oob ]] && ((COMP_CWORD == 1)); then
        lines=$("$command" --help 2>/dev/null | sed -nE 's/^  ([a-z]+) .*/\1/p')
        mapfile -t COMPREPLY < <(compgen -W "$lines --help --version" -- "$word")
        return 0
    fi

    [[ ${command##*/} != oob ]] || asked+=("${COMP_WORDS[1]}")
    [[ ${asked[*]} != *@(oobrun|oob each|oob start) ]] || runs=yes
    lines=$(_oob_option_lines "${asked[@]}")
    [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}
    placeholder=$(_oob_placeholder "$lines" "$previous")

    # An empty reply leaves bash to offer file names.
    if [[ $runs ]] && _oob_has_program "$lines" ${#asked[@]}; then
        return
    elif [[ $previous == @(-H|--host|-hosts) ]]; then
        mapfile -t COMPREPLY < <(compgen -A hostname -- "$word")
    elif [[ $placeholder ]]; then
        mapfile -t COMPREPLY < <(compgen -W "$(_oob_values "$command" "$previous")" -- "$word")
        [[ ${COMPREPLY[0]-} != *= ]] || compopt -o nospace 2>/dev/null
    elif [[ $word == -* ]]; then
        mapfile -t COMPREPLY < <(compgen -W "$(tr -s ', ' '\n' <<<"$lines" | grep '^-')" -- "$word")
    elif [[ $command == *oob-ping ]]; then
        mapfile -t COMPREPLY < <(compgen -A hostname -- "$word")
    elif [[ $runs && $word && $word != *[/.]* ]]; then
        mapfile -t COMPREPLY < <(compgen -A command -- "$word")
    fi
    return 0
}

complete -o default -F _oob_complete oob oobrun oob-ping oob-info
