/* What the tools share: options, help, messages, and opening models, inputs and outputs. */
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

/* Lists of options end with one that has no name. */
typedef struct cli_tool {
    const char *name, *operands, *summary, *examples;
    const cli_option *options[4];
} cli_tool;

/* Returns the number of operands and points `*operands` at them. Exits on bad usage, and after
 * --help or --version. */
int cli_start(const cli_tool *tool, int argc, char **argv, char ***operands);

_Noreturn void cli_usage_error(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Sends the library's notes to standard error. */
dnn_error *cli_error(void);

/* The argument of -o, or NULL. */
const char *cli_output_path(void);

/* Notes that `path` will be read, and exits if standard input would then have two readers. */
void cli_will_read(const char *path);

/* Notes that `option` writes to `path`, and exits if another result goes there too. Accepts NULL.
 */
void cli_will_write(const char *option, const char *path);

/* The same for the tool's main result: the argument of -o, or standard output. */
void cli_will_write_result(void);

/* Commits `output` if `ok`, and otherwise abandons it. Accepts NULL. */
bool cli_close(dnn_output *output, bool ok);

/* Prints the error unless `ok`, and returns the exit status. */
int cli_finish(bool ok);

#endif
