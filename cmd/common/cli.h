/* What the tools share: options, help, messages and exit statuses. */
#ifndef DNN_CMD_CLI_H
#define DNN_CMD_CLI_H

#include "dnn/dnn.h"

enum cli_status {
    CLI_DONE = 0,
    CLI_CHECK_FAILED = 1,
    CLI_ERROR = 2,
};

/* Where a parser puts what it read: `given` records the option, or counts its repeats. */
typedef struct cli_real {
    double value;
    bool given;
} cli_real;

enum { CLI_MAX_REPEATS = 4096 };

typedef struct cli_list {
    const char *items[CLI_MAX_REPEATS];
    int count;
} cli_list;

typedef struct cli_option cli_option;

/* Returns NULL, or what the argument should have been. */
typedef const char *cli_parser(const cli_option *option, char *argument);

struct cli_option {
    const char *name;
    const char *argument; /* as shown in the help; NULL for a flag */
    cli_parser *parse;
    void *target;
    const char *help;
    char letter;
};

/* By the type of their target. A choice is an int: the place of the word in "one|two|three".
 * A size is a uint64_t. */
cli_parser cli_parse_flag, cli_parse_text, cli_parse_list, cli_parse_count, cli_parse_real,
    cli_parse_choice, cli_parse_size;

enum { CLI_MAX_GROUPS = 4 };

/* Lists of options end with one that has no name. The help sets each list apart. */
typedef struct cli_tool {
    const char *name, *operands, *summary, *examples;
    const char *output_argument, *output_help; /* of -o */
    const cli_option *options[CLI_MAX_GROUPS];
} cli_tool;

/* Returns the number of operands and points `*operands` at them. Exits on bad usage, and after
 * --help or --version. */
int cli_start(const cli_tool *tool, int argc, char **argv, char ***operands);

_Noreturn void cli_usage_error(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* One line on standard error, behind the tool's name. */
void cli_note(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* The same on a terminal only, where the next message or status line replaces it. */
void cli_status_line(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* For before anything else is written to the terminal. */
void cli_erase_status_line(void);

/* Sends the library's notes to standard error. */
dnn_error *cli_error(void);

/* The argument of -o, or NULL. */
const char *cli_output_path(void);

/* Commits `output` if `ok`, and otherwise abandons it. Accepts NULL. */
bool cli_close(dnn_output *output, bool ok);

/* Prints the error unless `ok`, and returns the exit status. */
int cli_finish(bool ok);

#endif
