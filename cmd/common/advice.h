/* The library knows no flags. These add them to what it says. */
#ifndef DNN_CMD_ADVICE_H
#define DNN_CMD_ADVICE_H

#include "common/cli.h"

/* What follows the message of an error with this code; it may be empty. */
const char *cli_advice(dnn_error_code code);

/* Spells each `field_name` of the text as --field-name, if the tool has that option. */
void cli_name_flags(char *text, const cli_tool *tool);

#endif
