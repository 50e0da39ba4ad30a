#include "common/cli.h"

#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <limits.h>
#include <math.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "common/advice.h"

enum { MAX_OPTIONS = 64, FIRST_LONG_CODE = 256, HELP_COLUMN = 30 };

static const cli_tool *current_tool;
static const char *output_path;
static bool wants_help, wants_version;
static bool shows_status_line;

/* Each tool describes its own -o. */
static cli_option common_options[] = {
    {"output", NULL, cli_parse_text, &output_path, NULL, 'o'},
    {"help", NULL, cli_parse_flag, &wants_help, "show this help", 'h'},
    {"version", NULL, cli_parse_flag, &wants_version, "show the version", 0},
    {.help = "Common options"},
};

const char *cli_parse_flag(const cli_option *option, char *argument)
{
    (void)argument;
    *(bool *)option->target = true;
    return NULL;
}

const char *cli_parse_text(const cli_option *option, char *argument)
{
    *(const char **)option->target = argument;
    return *argument ? NULL : "a name";
}

const char *cli_parse_list(const cli_option *option, char *argument)
{
    cli_list *list = option->target;
    if (list->count == CLI_MAX_REPEATS)
        return "given fewer times";
    list->items[list->count++] = argument;
    return NULL;
}

const char *cli_parse_count(const cli_option *option, char *argument)
{
    char *end;
    long number = strtol(argument, &end, 10);
    if (end == argument || *end || number < 1 || number > INT_MAX)
        return "a whole number, 1 or more";
    *(int *)option->target = (int)number;
    return NULL;
}

const char *cli_parse_real(const cli_option *option, char *argument)
{
    char *end;
    cli_real *real = option->target;
    *real = (cli_real){strtod(argument, &end), true};
    return end == argument || *end || !isfinite(real->value) ? "a number" : NULL;
}

const char *cli_parse_choice(const cli_option *option, char *argument)
{
    const char *word = option->argument;
    for (int place = 0; *word; place++) {
        size_t length = strcspn(word, "|");
        if (length == strlen(argument) && strncmp(word, argument, length) == 0) {
            *(int *)option->target = place;
            return NULL;
        }
        word += length + (word[length] == '|');
    }
    return option->argument;
}

const char *cli_parse_size(const cli_option *option, char *argument)
{
    static const struct {
        const char *suffix;
        double bytes;
    } units[] = {{"", 1},         {"B", 1},        {"kB", 1e3},    {"MB", 1e6},
                 {"GB", 1e9},     {"K", 0x1p10},   {"M", 0x1p20},  {"G", 0x1p30},
                 {"KiB", 0x1p10}, {"MiB", 0x1p20}, {"GiB", 0x1p30}};
    const char *suffix = argument + strspn(argument, "0123456789.");
    char *end;
    double number = strtod(argument, &end);
    for (size_t i = 0; end == suffix && i < sizeof units / sizeof *units; i++) {
        double bytes = number * units[i].bytes;
        if (strcmp(suffix, units[i].suffix) == 0 && bytes >= 1 && bytes < 0x1p62) {
            *(uint64_t *)option->target = (uint64_t)(bytes + 0.5);
            return NULL;
        }
    }
    return "a size like 4096 or 1.5MB, in B, kB, MB, GB, K, M, G, KiB, MiB or GiB";
}

void cli_status_line(const char *format, ...)
{
    struct winsize size;
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0)
        return;
    char text[128];
    int used = snprintf(text, sizeof text, "%s: ", current_tool->name);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + used, sizeof text - (size_t)used, format, arguments);
    va_end(arguments);
    /* A line that wraps could not be erased. */
    fprintf(stderr, "\r%.*s\033[K", size.ws_col > 0 ? size.ws_col - 1 : (int)sizeof text, text);
    shows_status_line = true;
}

void cli_erase_status_line(void)
{
    if (shows_status_line)
        fputs("\r\033[K", stderr);
    shows_status_line = false;
}

__attribute__((format(printf, 1, 0))) static void print_message(const char *format,
                                                                va_list arguments, const char *end)
{
    char text[2 * sizeof cli_error()->message];
    vsnprintf(text, sizeof text, format, arguments);
    cli_name_flags(text, current_tool);
    cli_erase_status_line();
    /* One write, so that the lines of a pipeline's tools do not mix. */
    fprintf(stderr, "%s: %s%s\n", current_tool->name, text, end);
}

void cli_note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_message(format, arguments, "");
    va_end(arguments);
}

void cli_usage_error(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_message(format, arguments, " (see --help)");
    va_end(arguments);
    exit(CLI_ERROR);
}

/* The entry that ends a list of options may have the list's title as its help. */
static const char *title_of(const cli_option *list)
{
    while (list->name)
        list++;
    return list->help ? list->help : "Options";
}

static void print_help(const cli_option *const *options, int count)
{
    printf("Usage: %s [OPTION]... %s\n%s\n\nExamples:\n%s", current_tool->name,
           current_tool->operands, current_tool->summary, current_tool->examples);
    for (int i = 0; i < count; i++) {
        const cli_option *option = options[i];
        bool starts_group = i == 0 || option != options[i - 1] + 1;
        if (starts_group)
            printf("\n%s:\n", title_of(option));
        int used = option->letter ? printf("  -%c, ", option->letter) : printf("      ");
        used += printf("--%s%s%s", option->name, option->argument ? " " : "",
                       option->argument ? option->argument : "");
        if (used + 2 > HELP_COLUMN) {
            putchar('\n');
            used = 0;
        }
        printf("%*s%s\n", HELP_COLUMN - used, "", option->help);
    }
    printf("\nThe manual is %s(1). dnn-tools(7) explains the terms, and has recipes.\n",
           current_tool->name);
}

static int collect_options(const cli_option **options)
{
    int count = 0;
    common_options[0].argument = current_tool->output_argument;
    common_options[0].help = current_tool->output_help;
    for (int group = 0; group <= CLI_MAX_GROUPS; group++) {
        const cli_option *option =
            group < CLI_MAX_GROUPS ? current_tool->options[group] : common_options;
        for (; option && option->name && count < MAX_OPTIONS; option++)
            options[count++] = option;
    }
    return count;
}

/* `typed` is without its dashes, and may have "=ARGUMENT". NULL if no option is like it. */
static const char *guess_option(const cli_option *const *options, int count, const char *typed)
{
    char name[64];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(typed, "="), typed);
    dnn_guess guess = {.typed = name};
    for (int i = 0; i < count; i++)
        dnn_guess_offer(&guess, options[i]->name);
    return guess.best;
}

/* Says why getopt_long did not take `word`. */
static _Noreturn void refuse_option(const cli_option *const *options, int count,
                                    const struct option *long_options, const char *word)
{
    for (int i = 0; i < count; i++) {
        if (long_options[i].val == optopt)
            cli_usage_error("--%s takes no argument", options[i]->name);
    }
    const char *meant = guess_option(options, count, word + strspn(word, "-"));
    char guess[96] = "";
    if (meant)
        snprintf(guess, sizeof guess, "; did you mean --%s?", meant);
    if (optopt != 0)
        cli_usage_error("unknown option -%c%s", optopt, guess);
    const char *name = word + strlen("--");
    int length = (int)strcspn(name, "=");
    const char *first = NULL;
    for (int i = 0; i < count; i++) {
        if (strncmp(options[i]->name, name, (size_t)length) != 0)
            continue;
        if (first)
            cli_usage_error("--%.*s could be --%s or --%s", length, name, first, options[i]->name);
        first = options[i]->name;
    }
    cli_usage_error("unknown option --%.*s%s", length, name, guess);
}

static void parse_options(const cli_option *const *options, int count, int argc, char **argv)
{
    struct option long_options[MAX_OPTIONS + 1] = {0};
    char letters[2 * MAX_OPTIONS + 2] = ":";
    char *end = letters + 1;
    for (int i = 0; i < count; i++) {
        int code = options[i]->letter ? options[i]->letter : FIRST_LONG_CODE + i;
        long_options[i] =
            (struct option){options[i]->name, options[i]->argument != NULL, NULL, code};
        if (options[i]->letter)
            *end++ = options[i]->letter;
        if (options[i]->letter && options[i]->argument)
            *end++ = ':';
    }
    for (int code; (code = getopt_long(argc, argv, letters, long_options, NULL)) != -1;) {
        int index = 0;
        while (index < count && long_options[index].val != code)
            index++;
        if (code == ':')
            cli_usage_error("%s needs an argument", argv[optind - 1]);
        /* Within a word of several letters, getopt has not moved on yet. */
        bool is_in_word = index == count && optind < argc && argv[optind][0] == '-' &&
                          optopt != 0 && argv[optind][1] == optopt;
        if (index == count)
            refuse_option(options, count, long_options, argv[optind - !is_in_word]);
        const char *wanted = options[index]->parse(options[index], optarg);
        if (wanted)
            cli_usage_error("--%s must be %s, not '%s'", options[index]->name, wanted, optarg);
    }
}

/* Jansson's parser reads past a buffer if it gets memory again after it was refused some. */
static void *allocate_until_refused(size_t size)
{
    static atomic_bool was_refused;
    void *block = was_refused ? NULL : malloc(size);
    if (!block) {
        was_refused = true;
        errno = ENOMEM;
    }
    return block;
}

/* Otherwise the next file opened would get a closed stream's number, and what is sent to it. The
 * stand-ins for input and output cannot be read or written, so that using them stays an error. */
static void fill_closed_streams(void)
{
    static const struct {
        const char *path;
        int mode;
    } stand_ins[] = {
        [STDIN_FILENO] = {"/dev/null", O_WRONLY},
        [STDOUT_FILENO] = {"/", O_RDONLY},
        [STDERR_FILENO] = {"/dev/null", O_WRONLY},
    };
    for (int i = STDIN_FILENO; i <= STDERR_FILENO; i++) {
        if (fcntl(i, F_GETFD) < 0 && open(stand_ins[i].path, stand_ins[i].mode) != i) {
            cli_note("a standard stream is closed, and %s cannot be opened", stand_ins[i].path);
            exit(CLI_ERROR);
        }
    }
}

int cli_start(const cli_tool *tool, int argc, char **argv, char ***operands)
{
    current_tool = tool;
    fill_closed_streams();
    dnn_set_json_allocator(allocate_until_refused);
    signal(SIGPIPE, SIG_DFL); /* a closed pipe ends a tool quietly, whatever its parent chose */
    signal(SIGXFSZ, SIG_IGN); /* a file past its limit gets a message, as on a full disk */
    const cli_option *options[MAX_OPTIONS];
    int count = collect_options(options);
    parse_options(options, count, argc, argv);
    if (wants_help)
        print_help(options, count);
    else if (wants_version)
        printf("%s (dnn-tools) %s\n", tool->name, dnn_version());
    if (wants_help || wants_version)
        exit(cli_finish(cli_close(dnn_output_open(NULL, cli_error()), true)));
    *operands = argv + optind;
    return argc - optind;
}

static void print_note(void *context, const char *note)
{
    (void)context;
    cli_note("%s", note);
}

dnn_error *cli_error(void)
{
    static dnn_error error = {.on_note = print_note};
    return &error;
}

const char *cli_output_path(void)
{
    return output_path;
}

bool cli_close(dnn_output *output, bool ok)
{
    if (ok && output)
        return dnn_output_commit(output, cli_error());
    dnn_output_abandon(output);
    return ok;
}

int cli_finish(bool ok)
{
    if (!ok)
        cli_note("%s%s", cli_error()->message, cli_advice(cli_error()->code));
    return ok ? CLI_DONE : CLI_ERROR;
}
