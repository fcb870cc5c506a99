# Completion of graft for bash. Commands and options come from --help, so they are never stale.
# shellcheck shell=bash

# Fills `words` and `at` from the line. Bash's own split breaks a name at each ':' and '='.
_graft_split() {
    local before=${COMP_LINE:0:COMP_POINT} after=${COMP_LINE:COMP_POINT} rest
    read -ra words <<<"$before"
    [[ $before == *[[:space:]] ]] && words+=('')
    at=$((${#words[@]} - 1))
    read -ra rest <<<"${after#"${after%%[[:space:]]*}"}"
    words+=("${rest[@]}")
}

# Offers the lines of stdin that start with $1. Bash replaces only the text after a ':' or '='.
_graft_offer() {
    local line kept=${1%"${1##*[:=]}"}
    while IFS= read -r line; do
        [[ $line == "$1"* ]] && COMPREPLY+=("${line#"$kept"}")
    done
    return 0
}

# The functions of the OBJECT in $1, else of the process or program that the line names.
_graft_functions() {
    local object='' target=() i
    if [[ $1 =~ ^([^:]+):([^:]|$) ]]; then
        object=${BASH_REMATCH[1]}:
        target=("${BASH_REMATCH[1]}")
    fi
    for ((i = 2; ${#target[@]} == 0 && i < ${#words[@]} - 1; i++)); do
        case ${words[i]} in
        -p | --pid) target=(-p "${words[i + 1]%%,*}") ;;
        -- | --path | --library | --processname) target=("${words[i + 1]}") ;;
        esac
    done
    ((${#target[@]})) || return
    "${words[0]}" list --json "${target[@]}" "${1#"$object"}*" 2>/dev/null |
        sed -n 's/.*"function": *"\([^"]*\)".*/\1/p' | sort -u |
        while IFS= read -r i; do printf '%s\n' "$object$i"; done
}

_graft() {
    local words at i
    _graft_split
    local word=${words[at]#[\"\']} before=${words[at - 1]} help
    COMPREPLY=()
    if ((at == 1)) || [[ $before == help ]]; then
        _graft_offer "$word" < <("${words[0]}" --help | awk '/^  [a-z]/ { print $1 }'
            printf '%s\n' --help --version)
        return
    fi
    for ((i = 2; i < at; i++)); do
        if [[ ${words[i]} == -- ]]; then
            ((at == i + 1)) && _graft_offer "$word" < <(compgen -c -- "$word")
            return 0
        fi
    done

    help=$("${words[0]}" "${words[1]}" --help 2>/dev/null | grep -E '^ +(-., )?--')
    case $before in
    -f | --function | -x | --exclude | --probe)
        _graft_offer "$word" < <(_graft_functions "$word") ;;
    -p | --pid) _graft_offer "$word" < <(cd /proc && compgen -G '[0-9]*') ;;
    --user) _graft_offer "$word" < <(compgen -u) ;;
    *)
        if [[ $word == -* ]]; then
            _graft_offer "$word" < <(sed -E 's/^ +(-., )?(--[a-z0-9-]+).*/\2/' <<<"$help"
                echo --help)
        elif [[ $help =~ $before\ ([a-z]+(\|[a-z]+)+) ]]; then
            _graft_offer "$word" <<<"${BASH_REMATCH[1]//|/$'\n'}"
        fi
        ;;
    esac
}

complete -o default -F _graft graft
