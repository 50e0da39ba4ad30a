#include "report/terminal.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

static const char *setting(const char *name)
{
    const char *text = getenv(name);
    return text ? text : "";
}

dnn_terminal dnn_terminal_of(const dnn_output *output)
{
    int descriptor = fileno(dnn_output_stream(output));
    if (!isatty(descriptor))
        return (dnn_terminal){0};
    const char *locale = setting("LC_ALL");
    locale = *locale ? locale : setting("LC_CTYPE");
    locale = *locale ? locale : setting("LANG");
    struct winsize size = {0};
    return (dnn_terminal){
        .is_present = true,
        .has_colour = !*setting("NO_COLOR") && strcmp(setting("TERM"), "dumb") != 0,
        .has_unicode = strstr(locale, "UTF") || strstr(locale, "utf"),
        .columns = ioctl(descriptor, TIOCGWINSZ, &size) == 0 ? size.ws_col : 0,
    };
}
