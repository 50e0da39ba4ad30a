/* The options and operands of the tools that take a model. */
#ifndef DNN_CMD_MODEL_H
#define DNN_CMD_MODEL_H

#include "common/files.h"

/* The targets of emitted code, in the order of dnn_target_kind. */
#define CLI_CPU_NAMES                                                                             \
    "generic|cortex-m0|cortex-m3|cortex-m4|cortex-m7|cortex-m55|cortex-m0plus|cortex-m23|cortex-" \
    "m33|cortex-m85|rv32imc"

extern const cli_option cli_model_options[], cli_plan_options[], cli_format_options[];
extern const cli_option cli_write_options[]; /* for the tools that write a model */

/* For the tools that take no INPUT: exits if an operand follows MODEL. */
void cli_expect_only_model(char **operands, int count);

/* The operands after MODEL; standard input if there are none. */
dnn_inputs *cli_open_inputs(char **operands, int count);

/* Unless `needs_weights`, a Caffe or Darknet model's second file will not be opened. Exits on bad
 * usage. */
dnn_model_options cli_given_model(const char *path, bool needs_weights);

/* A file that failed to open as a model may be data, given where the model belongs. */
void cli_explain_misplaced_data(const char *path, dnn_error *error);

/* The first operand, or standard input. Open dimensions come from `inputs`, which may be NULL. */
dnn_model *cli_open_model(char **operands, int count, dnn_inputs *inputs, bool needs_weights);

/* NULL if no plan option was given. */
const dnn_plan_options *cli_given_plan(void);

/* The options that give this plan, as they are typed. Memories and buffers are left out. */
void cli_spell_plan(const dnn_plan_options *options, char *text, size_t size);

/* NULL if there is none. */
const dnn_memory_figures *cli_overfilled_memory(const dnn_plan_figures *figures);

/* If not, says by how much a memory or the budget is missed and which layers make the peak. */
bool cli_meets_budget(const dnn_plan_figures *figures);

dnn_quantize_options cli_given_formats(void);

/* 0 for the default. */
int cli_given_opset(void);

#endif
