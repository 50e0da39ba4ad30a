#compdef dnn-decode dnn-diff dnn-emit dnn-fold dnn-info dnn-plan dnn-profile dnn-quantize dnn-run
# Zsh completion for the dnn-* tools. Options and their choices come from each tool's --help.

local help line name argument action
local -a specs match mbegin mend
local MATCH MBEGIN MEND

help=$(_call_program options $words[1] --help) || return
# The description of a long option is on the next line.
help=${help//$'\n'          /  }
for line in ${(f)help}; do
    [[ $line =~ '^  ((-.), |    )(--[a-z0-9-]+)( ([^ ]+))?  +(.*)' ]] || continue
    argument=$match[5]
    case $argument in
    *\|*) action="(${argument//|/ })" ;;
    DIR) action=_directories ;;
    *FILE* | *MODEL | PATH*) action=_files ;;
    *) action=' ' ;;
    esac
    for name in ${match[2]:+$match[2]${argument:++}} $match[3]${argument:+=}; do
        specs+=("*${name}[${match[6]//]/\\]}]${argument:+:${argument//:/\\:}:$action}")
    done
done
_arguments -S $specs '*:file:_files'
