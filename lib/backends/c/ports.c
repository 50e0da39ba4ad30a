/* The header's inputs and outputs: where they lie, and how pixels and real numbers get there. Its
 * functions are inline, so that firmware which calls none has neither their tables nor floats. */
#include <inttypes.h>

#include "backends/c/writer.h"

dnn_c_text dnn_port_label(const dnn_op *op, bool is_upper_case)
{
    static const char *const sides[2][2] = {{"output", "OUTPUT"}, {"input", "INPUT"}};
    return dnn_c_printf("%s%d", sides[op->family == &dnn_load_family][is_upper_case],
                        dnn_port_of(op)->index);
}

static void define(const dnn_writer *self, FILE *file, const dnn_op *op, const char *name,
                   dnn_c_text value)
{
    dnn_write_code(self, file, "#define @_%s_%s %s\n", dnn_port_label(op, true).text, name,
                   value.text);
}

static dnn_c_text shape_text(const dnn_port *port)
{
    dnn_shape shape = port->shape;
    if (port->is_planar)
        shape = (dnn_shape){4, {shape.dims[0], shape.dims[2], shape.dims[3], shape.dims[1]}};
    dnn_c_text list = dnn_c_printf("%" PRId64, shape.rank > 0 ? shape.dims[0] : 1);
    for (int axis = 1; axis < shape.rank; axis++)
        list = dnn_c_printf("%s, %" PRId64, list.text, shape.dims[axis]);
    return dnn_c_printf("{%s}", list.text);
}

static void write_rows(const dnn_writer *self, FILE *file, const dnn_op *op)
{
    const dnn_tensor *tensor = dnn_op_result(op);
    size_t column_bytes = (size_t)tensor->channels * dnn_type_size(tensor->type);
    define(self, file, op, "ROWS", dnn_c_printf("%d", tensor->rows));
    define(self, file, op, "COLUMNS", dnn_c_printf("%d", tensor->width));
    define(self, file, op, "COLUMN_BYTES", dnn_c_printf("%zu", column_bytes));
}

static void write_place(const dnn_writer *self, FILE *file, const dnn_op *op)
{
    const dnn_port *port = dnn_port_of(op);
    const dnn_tensor *tensor = dnn_op_result(op);
    dnn_quant_params format = port->meaning.scale > 0 ? port->meaning : (dnn_quant_params){1, 0};
    fprintf(file, "\n/* %s */\n", dnn_comment_on(port->name).text);
    if (dnn_streams_rows(self))
        write_rows(self, file, op);
    else
        dnn_declare_place(self, file, dnn_port_label(op, true).text,
                          dnn_row_place(self, tensor, 0));
    define(self, file, op, "BYTES", dnn_c_printf("%zu", dnn_port_bytes(op)));
    define(self, file, op, "TYPE", dnn_c_printf("%s", dnn_c_type(tensor->type)));
    define(self, file, op, "RANK", dnn_c_printf("%d", dnn_max(port->shape.rank, 1)));
    define(self, file, op, "SHAPE", shape_text(port));
    define(self, file, op, "SCALE", dnn_c_printf("%.8ef", format.scale));
    define(self, file, op, "ZERO_POINT", dnn_c_printf("(%d)", format.zero_point));
    if (port->shape.rank == 4 || (port->shape.rank == 3 && dnn_streams_rows(self)))
        define(self, file, op, "IS_TRANSPOSED",
               dnn_c_printf("%d", port->is_planar || port->has_moved_channels));
    if (port->varies && dnn_streams_rows(self))
        define(self, file, op, "VARYING_AXIS", dnn_c_printf("%d", port->varying_axis));
    if (!port->varies || dnn_streams_rows(self))
        return;
    fprintf(file, "/* An int64_t: how much of axis %d is filled. */\n", port->varying_axis);
    dnn_declare_place(self, file, dnn_c_printf("OUTPUT%d_LENGTH", port->index).text,
                      dnn_row_place(self, op->inputs[DNN_STORE_LENGTH], 0));
}

/* Whether `steps` goes to the level above `level`, which is its floor. */
static const char *rounds_up(dnn_rounding rounding)
{
    switch (rounding) {
    case DNN_ROUND_EVEN:
        return "level & 1 ? steps >= (float)level + 0.5f : steps > (float)level + 0.5f";
    case DNN_ROUND_UP:
        return "steps >= (float)level + 0.5f";
    case DNN_ROUND_FLOOR:
        return "0";
    default:
        return "level >= 0 ? steps >= (float)level + 0.5f : steps > (float)level + 0.5f";
    }
}

static void write_quantizer(const dnn_writer *self, FILE *file, const dnn_op *op)
{
    int index = dnn_port_of(op)->index;
    dnn_type type = op->outputs[0]->type;
    int64_t low = dnn_type_min(type) - dnn_port_of(op)->meaning.zero_point;
    int64_t high = dnn_type_max(type) - dnn_port_of(op)->meaning.zero_point;
    dnn_write_code(
        self, file,
        "\n/* The element for a number that the model takes, such as a sensor's reading. */\n"
        "static inline %s $_input%d_from_real(float value)\n"
        "{\n"
        "    float steps = value / @_INPUT%d_SCALE;\n"
        "    steps = steps > %s ? %s : steps > %s ? steps : %s;\n"
        "    int32_t level = (int32_t)steps - (steps < (float)(int32_t)steps);\n"
        "    level += %s;\n"
        "    return (%s)(level + @_INPUT%d_ZERO_POINT);\n"
        "}\n",
        dnn_c_type(type), index, index, dnn_c_float((float)high).text,
        dnn_c_float((float)high).text, dnn_c_float((float)low).text, dnn_c_float((float)low).text,
        rounds_up(op->epilogue.requant.rounding), dnn_c_type(type), index);
}

static void write_dequantizer(const dnn_writer *self, FILE *file, const dnn_op *op)
{
    int index = dnn_port_of(op)->index;
    dnn_write_code(self, file,
                   "\nstatic inline float $_output%d_to_real(@_OUTPUT%d_TYPE element)\n"
                   "{\n"
                   "    return (float)(element - @_OUTPUT%d_ZERO_POINT) * @_OUTPUT%d_SCALE;\n"
                   "}\n",
                   index, index, index, index);
}

static dnn_c_text colours_text(const float *values)
{
    return dnn_c_printf("{%s, %s, %s}", dnn_c_float(values[0]).text, dnn_c_float(values[1]).text,
                        dnn_c_float(values[2]).text);
}

static void write_preprocessing(const dnn_writer *self, FILE *file, const dnn_op *op,
                                const dnn_photo_input *photo)
{
    static const char *const resizes[] = {[DNN_RESIZE_STRETCH] = "stretch",
                                          [DNN_RESIZE_CROP] = "crop",
                                          [DNN_RESIZE_LETTERBOX] = "letterbox"};
    fprintf(file,
            "\n/* As an image, it takes (pixel - MEAN) / STD, where those are for red, green and "
            "blue.\n * RESIZE is how dnn-run brings a photo to this size.%s */\n",
            photo->is_assumed ? " The model does not say: these are assumed." : "");
    define(self, file, op, "WIDTH", dnn_c_printf("%d", photo->shape.width));
    define(self, file, op, "HEIGHT", dnn_c_printf("%d", photo->shape.height));
    define(self, file, op, "CHANNELS", dnn_c_printf("%d", photo->shape.channels));
    define(self, file, op, "MEAN", colours_text(photo->preprocess.mean));
    define(self, file, op, "STD", colours_text(photo->preprocess.std));
    define(self, file, op, "IS_BGR", dnn_c_printf("%d", photo->preprocess.bgr));
    define(self, file, op, "RESIZE", dnn_c_printf("\"%s\"", resizes[photo->preprocess.resize]));
    const dnn_grey *fill = &photo->preprocess.letterbox_fill;
    if (photo->preprocess.resize == DNN_RESIZE_LETTERBOX)
        define(self, file, op, "LETTERBOX_FILL",
               dnn_c_float(fill->is_given ? fill->value : 127.5F));
    if (photo->preprocess.crop_fraction > 0)
        define(self, file, op, "CROP_FRACTION",
               dnn_c_float((float)photo->preprocess.crop_fraction));
}

static void write_pixel_table(FILE *file, const dnn_op *op, const dnn_photo_input *photo)
{
    size_t count = (size_t)photo->shape.channels * DNN_PIXEL_VALUES;
    dnn_write_array(file, "    ", "elements",
                    (dnn_array){NULL, op->outputs[0]->type, photo->elements, count});
}

static void write_pixel_function(const dnn_writer *self, FILE *file, const dnn_op *op,
                                 const dnn_photo_input *photo)
{
    int index = dnn_port_of(op)->index;
    int channels = photo->shape.channels;
    int pixels = photo->shape.width * photo->shape.height;
    dnn_type type = op->outputs[0]->type;
    bool has_planes = photo->shape.is_planar && !dnn_port_of(op)->is_planar;
    dnn_write_code(
        self, file,
        "\n/* Fills `count` pixels of the input, from number `first` on, from %s bytes.\n"
        " * Pixels are counted row by row, so a camera's lines may come one at a time. */\n"
        "static inline void $_input%d_from_pixels(^arena, uint32_t first, "
        "uint32_t count,\n"
        "                                          const uint8_t *pixels)\n"
        "{",
        channels == 3 ? "RGB" : "grey", index);
    write_pixel_table(file, op, photo);
    dnn_write_code(self, file,
                   "    %s *input = (%s *)(void *)(%s);\n"
                   "    for (uint32_t i = first; i < first + count; i++, pixels += %d) {\n",
                   dnn_c_type(type), dnn_c_type(type),
                   dnn_declared_address(self, "INPUT", index).text, channels);
    for (int c = 0; c < channels; c++)
        fprintf(file, "        input[%d * i + %d] = elements[%d + pixels[%d]];\n",
                has_planes ? 1 : channels, has_planes ? c * pixels : c, c * DNN_PIXEL_VALUES,
                photo->preprocess.bgr ? channels - 1 - c : c);
    fputs("    }\n}\n", file);
}

/* Only where a column is a pixel. */
static void write_row_function(const dnn_writer *self, FILE *file, const dnn_op *op,
                               const dnn_photo_input *photo)
{
    int channels = photo->shape.channels;
    const char *type = dnn_c_type(op->outputs[0]->type);
    bool has_planes = photo->shape.is_planar && !dnn_port_of(op)->is_planar;
    if (has_planes || op->outputs[0]->channels != channels)
        return;
    dnn_write_code(
        self, file,
        "\n/* Makes `count` columns of the input from as many pixels of %s bytes. If an element\n"
        " * is one byte, the pixels may lie in the same place. */\n"
        "static inline void $_input%d_row_from_pixels(void *row, int32_t count, "
        "const uint8_t *pixels)\n"
        "{",
        channels == 3 ? "RGB" : "grey", dnn_port_of(op)->index);
    write_pixel_table(file, op, photo);
    fprintf(file, "    for (%s *to = (%s *)row; count > 0; count--, to += %d, pixels += %d) {\n",
            type, type, channels, channels);
    for (int c = 0; c < channels; c++)
        fprintf(file, "        uint8_t shade%d = pixels[%d];\n", c,
                photo->preprocess.bgr ? channels - 1 - c : c);
    for (int c = 0; c < channels; c++)
        fprintf(file, "        to[%d] = elements[%d + shade%d];\n", c, c * DNN_PIXEL_VALUES, c);
    fputs("    }\n}\n", file);
}

static void write_port(const dnn_writer *self, FILE *file, const dnn_op *op)
{
    bool has_levels = dnn_port_of(op)->meaning.scale > 0;
    write_place(self, file, op);
    if (op->family == &dnn_store_family) {
        if (has_levels)
            write_dequantizer(self, file, op);
        return;
    }
    if (has_levels)
        write_quantizer(self, file, op);
    const dnn_photo_input *photo = &self->job->photos[dnn_port_of(op)->index];
    if (photo->shape.channels > 0)
        write_preprocessing(self, file, op, photo);
    if (photo->elements && dnn_streams_rows(self))
        write_row_function(self, file, op, photo);
    else if (photo->elements)
        write_pixel_function(self, file, op, photo);
}

void dnn_write_ports(const dnn_writer *self, FILE *file)
{
    const dnn_program *program = self->program;
    dnn_write_code(self, file,
                   "\n/* Inputs and outputs %s, images as NHWC. An element q\n"
                   " * means (q - ZERO_POINT) * SCALE. */\n"
                   "#define @_INPUTS %d\n"
                   "#define @_OUTPUTS %d\n",
                   dnn_streams_rows(self) ? "are ROWS of COLUMNS of COLUMN_BYTES"
                                          : "lie in the arena without gaps",
                   program->input_count - program->state_count,
                   program->output_count - program->state_count);
    for (int i = 0; i < program->op_count; i++) {
        const dnn_op *op = dnn_public_port_at(program, i);
        if (op)
            write_port(self, file, op);
    }
}
