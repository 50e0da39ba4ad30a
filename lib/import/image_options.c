#include "import/image_options.h"

#include "graph/metadata.h"

static bool has_image_options(const dnn_model_options *options)
{
    return options->mean || options->std || options->bgr || options->rgb || options->resize ||
           options->letterbox_fill || options->crop_fraction || options->background ||
           options->antialias || options->no_antialias;
}

/* A lone mean implies a std of 1, as people write it. */
static void apply_values(dnn_preprocess *preprocess, const dnn_model_options *options,
                         bool is_stored)
{
    for (int c = 0; c < 3; c++) {
        if (options->mean)
            preprocess->mean[c] = options->mean[c];
        if (options->std || (options->mean && !is_stored))
            preprocess->std[c] = options->std ? options->std[c] : 1;
    }
    preprocess->bgr = options->bgr || (preprocess->bgr && !options->rgb);
    if (options->background)
        preprocess->background = (dnn_grey){.is_given = true, .value = (float)*options->background};
}

static bool apply_geometry(dnn_preprocess *preprocess, const dnn_model_options *options,
                           dnn_error *error)
{
    if (options->crop_fraction) {
        if (*options->crop_fraction == 0)
            return dnn_fail_as(error, DNN_ERROR_OPTIONS, "`crop_fraction` must be above 0");
        preprocess->crop_fraction = *options->crop_fraction;
        preprocess->resize = DNN_RESIZE_CROP;
    }
    if (options->letterbox_fill) {
        preprocess->letterbox_fill =
            (dnn_grey){.is_given = true, .value = (float)*options->letterbox_fill};
        preprocess->resize = DNN_RESIZE_LETTERBOX;
    }
    if (options->resize)
        preprocess->resize = options->resize;
    preprocess->antialias = options->antialias || (preprocess->antialias && !options->no_antialias);
    return true;
}

bool dnn_store_image_options(dnn_graph *graph, const dnn_model_options *options, dnn_error *error)
{
    if (!has_image_options(options))
        return true;
    dnn_preprocess preprocess;
    bool is_stored;
    if (!dnn_metadata_preprocess(graph, &preprocess, &is_stored, error))
        return false;
    apply_values(&preprocess, options, is_stored);
    if (!apply_geometry(&preprocess, options, error) || !dnn_preprocess_check(&preprocess, error))
        return false;
    if (!is_stored && !options->std)
        dnn_note(error, "no `std` was given: assuming %g", preprocess.std[0]);
    return dnn_metadata_set_preprocess(graph, &preprocess, error);
}
