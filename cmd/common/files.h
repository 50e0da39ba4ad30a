/* Checks on the files that a command line names, made before any work is done. */
#ifndef DNN_CMD_FILES_H
#define DNN_CMD_FILES_H

#include "common/cli.h"

/* Whether `path` ends in one of `extensions`, which is like ".png .jpg". Case does not count. */
bool cli_has_extension(const char *path, const char *extensions);

/* Accepts NULL. */
bool cli_is_standard_output(const char *path);

/* Notes that `path` will be read, and exits if standard input would then have two readers, or if an
 * option other than -o was said to write there. Accepts NULL. */
void cli_will_read(const char *path);

/* Notes that `option` writes to `path`, which may be NULL, and exits if another result goes there
 * too. If `format` gives the extension of what is written, a name that promises another gets a
 * note. Without it the result is text, which only -o may write over a binary file. */
void cli_will_write(const char *option, const char *path, const char *format);

/* The same for the tool's main result: the argument of -o, or standard output. */
void cli_will_write_result(const char *format);

#endif
