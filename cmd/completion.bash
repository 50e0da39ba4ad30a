# shellcheck shell=bash
# Bash completion for the dnn-* tools. Options and their choices come from each tool's --help.

_dnn_tools() {
    local tool=$1 current=$2 previous=$3 help choices=
    help=$("$tool" --help 2>/dev/null) || return
    if [[ $previous =~ ^--[a-z-]+$ && $help =~ \ $previous\ ([a-z0-9-]+(\|[a-z0-9-]+)+) ]]; then
        choices=${BASH_REMATCH[1]//|/ }
    elif [[ $current == -* ]]; then
        choices=$(sed -nE 's/^  (-., |    )(--[a-z0-9-]+).*/\2/p' <<<"$help")
    fi
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$current")
}

complete -o default -F _dnn_tools dnn-{decode,diff,emit,fold,info,plan,profile,quantize,run}
