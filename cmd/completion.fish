# Fish completion for the dnn-* tools. Options and their choices come from each tool's --help.

for tool in dnn-{decode,diff,emit,fold,info,plan,profile,quantize,run}
    complete --erase --command $tool
    command --query $tool; or continue
    # The description of a long option is on the next line.
    for line in (string replace --all --regex '\n {10}' '  ' -- ($tool --help | string collect))
        string match --quiet --regex \
            '^  (-(?<letter>.), |    )--(?<name>[a-z0-9-]+)( (?<argument>\S+))?  +(?<text>.*)' \
            -- $line; or continue
        set --local more
        test -n "$letter"; and set more --short-option $letter
        switch "$argument"
            case ''
            case '*|*'
                set --append more --exclusive --arguments (string replace --all '|' ' ' $argument)
            case DIR '*FILE*' '*MODEL' 'PATH*'
                set --append more --require-parameter
            case '*'
                set --append more --exclusive
        end
        complete --command $tool --long-option $name --description $text $more
    end
end
set --erase tool line letter name argument text
