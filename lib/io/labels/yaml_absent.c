/* For builds without libyaml. */
#include "io/labels/forms.h"

json_t *dnn_yaml_load(const char *text, dnn_error *error)
{
    (void)text;
    dnn_error_set(error, "is YAML, and this build cannot read that: list the names one a line");
    return NULL;
}
