#include "report/diff.h"

#include "base/c_locale.h"
#include "import/onnx/onnx.h"

bool dnn_diff(const char *path, const char *reference_path, const dnn_diff_options *options,
              dnn_output *output, bool *is_match, dnn_error *error)
{
    DNN_USE_C_LOCALE;
    dnn_diff_options settings = options ? *options : (dnn_diff_options){0};
    if (settings.type && dnn_type_size(*settings.type) == 0)
        return dnn_fail(error, "no such type of elements");
    dnn_comparison comparison = {.options = &settings, .other_format = dnn_onnx_tensor_format};
    bool ok;
    if (settings.trace)
        ok = dnn_compare_trace(&comparison, path, reference_path, error);
    else if (settings.pipecnn)
        ok = dnn_compare_board(&comparison, path, reference_path, error);
    else
        ok = dnn_compare_paths(&comparison, path, reference_path, error);
    ok = ok && dnn_table_write(&comparison.table, settings.as_json, output, error);
    dnn_table_release(&comparison.table);
    *is_match = !*comparison.first_mismatch;
    if (ok && !*is_match)
        dnn_note(error, "%s", comparison.first_mismatch);
    return ok;
}
