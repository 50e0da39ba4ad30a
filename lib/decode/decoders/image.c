/* An image-to-image model's result, whose values mean what those of its input do. */
#include <math.h>

#include "decode/decoder.h"

bool dnn_decode_image(const dnn_question *question, dnn_answer *answer)
{
    const dnn_result *result = &question->results[0];
    const dnn_preprocess *preprocess = &question->preprocess;
    const int64_t *dims = result->shape.dims;
    if (question->result_count != 1 || result->shape.rank != 4 || (dims[1] != 1 && dims[1] != 3) ||
        dnn_shape_count(&result->shape) == 0)
        return dnn_refuse_results(question, "one image of one or three channels");
    dnn_image *image = &answer->image;
    *image = (dnn_image){.width = (int)dims[3], .height = (int)dims[2], .channels = (int)dims[1]};
    size_t pixels = (size_t)image->width * (size_t)image->height;
    image->pixels =
        dnn_heap_alloc(&answer->findings.heap, pixels, image->channels, question->error);
    for (int colour = 0; image->pixels && colour < image->channels; colour++) {
        int plane = preprocess->bgr ? image->channels - 1 - colour : colour;
        for (size_t i = 0; i < pixels; i++) {
            float value = result->values[plane * pixels + i];
            if (!result->holds_indices)
                value = value * preprocess->std[colour] + preprocess->mean[colour];
            answer->clipped += value < -1 || value > UINT8_MAX + 1;
            image->pixels[i * image->channels + colour] =
                (uint8_t)lrintf(fminf(fmaxf(value, 0), UINT8_MAX));
        }
    }
    return image->pixels != NULL;
}
