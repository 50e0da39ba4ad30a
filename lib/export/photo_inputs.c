#include "export/photo_inputs.h"

#include "graph/metadata.h"
#include "run/photo_levels.h"
#include "run/samples.h"

enum { MOST_ELEMENTS = 3 * DNN_PIXEL_VALUES };

/* What the model takes for every value of a pixel: a plane per channel. */
static void preprocess_shades(const dnn_photo_input *photo, float *reals)
{
    for (int channel = 0; channel < photo->shape.channels; channel++) {
        int colour = dnn_colour_of(&photo->preprocess, &photo->shape, channel);
        for (int shade = 0; shade < DNN_PIXEL_VALUES; shade++)
            *reals++ = dnn_normalize(&photo->preprocess, colour, (float)shade);
    }
}

static bool find_elements(const dnn_value *input, const dnn_op *load, dnn_photo_input *photo,
                          dnn_heap *heap, dnn_error *error)
{
    dnn_type type = load->outputs[0]->type;
    size_t count = (size_t)photo->shape.channels * DNN_PIXEL_VALUES;
    float reals[MOST_ELEMENTS];
    void *elements = dnn_heap_alloc(heap, count, dnn_type_size(type), error);
    if (!elements)
        return false;
    preprocess_shades(photo, reals);
    dnn_quant_params format = dnn_port_of(load)->format;
    dnn_rounding rounding = load->epilogue.requant.rounding;
    if (input->type != DNN_FLOAT32) {
        dnn_photo_levels levels;
        dnn_error refusal = {0};
        if (!dnn_photo_levels_start(&levels, input, &photo->preprocess, NULL, &refusal)) {
            dnn_note(error, "%s", refusal.message);
            return true;
        }
        format = levels.format;
        rounding = DNN_ROUND_AWAY;
    }
    if (type == DNN_FLOAT32)
        dnn_convert(DNN_FLOAT32, reals, type, elements, count);
    else
        dnn_quantize_values(reals, count, format, type, rounding, elements, dnn_type_size(type));
    photo->elements = elements;
    return true;
}

const dnn_photo_input *dnn_find_photo_inputs(const dnn_graph *graph, dnn_program *program,
                                             dnn_error *error)
{
    dnn_heap *heap = &program->heap;
    dnn_photo_input *photos = dnn_heap_alloc(heap, graph->input_count, sizeof *photos, error);
    for (int i = 0; photos && i < program->op_count; i++) {
        const dnn_op *op = dnn_public_port_at(program, i);
        if (!op || op->family != &dnn_load_family)
            continue;
        const dnn_value *input = graph->inputs[dnn_port_of(op)->index];
        dnn_photo_input photo = {0};
        bool is_stored;
        if (!dnn_takes_images(input, &photo.shape))
            continue;
        if (!dnn_metadata_preprocess(graph, &photo.preprocess, &is_stored, error) ||
            !find_elements(input, op, &photo, heap, error))
            return NULL;
        photo.is_assumed = !is_stored;
        photos[dnn_port_of(op)->index] = photo;
    }
    return photos;
}
