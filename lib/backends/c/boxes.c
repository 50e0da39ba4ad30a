/* A detector's own file, which turns its outputs into boxes. It is apart from the network, since it
 * always computes in floats. */
#include "backends/c/writer.h"

/* Streamed outputs are not in the arena, so the firmware collects them. */
static dnn_c_text source_parameter(const dnn_writer *self)
{
    if (dnn_streams_rows(self))
        return dnn_c_printf("const struct %s_outputs *outputs", self->name);
    return dnn_c_printf("%sarena", dnn_has_memories(self) ? "^" : "const void *");
}

void dnn_declare_boxes(const dnn_writer *self, FILE *file)
{
    if (dnn_streams_rows(self))
        dnn_write_code(self, file, "\nstruct $_outputs;\n");
    dnn_write_code(
        self, file,
        "\n"
        "typedef struct $_box {\n"
        "    int index; /* of its class */\n"
        "    float score;\n"
        "    float left, top, right, bottom; /* in the input's pixels */\n"
        "    int row; /* in the output, if that is a table; it has any key points */\n"
        "} $_box;\n"
        "\n"
        "/* After a run: lists the best boxes that score at least the threshold, best first, and\n"
        " * returns their number. Of two of one class that overlap by more than `iou` of their\n"
        " * union, the weaker is dropped. The macros are dnn-decode's defaults. */\n"
        "#define @_THRESHOLD %g\n"
        "#define @_IOU %g\n"
        "int $_find_boxes(%s, double threshold, double iou, $_box *boxes, int capacity);\n",
        self->job->detector.threshold, self->job->detector.iou, source_parameter(self).text);
}

static dnn_c_text offset_of(const dnn_writer *self, dnn_output_part part, const dnn_tensor *tensor)
{
    size_t skipped = (size_t)part.first * dnn_type_size(tensor->type);
    if (!dnn_streams_rows(self))
        return dnn_c_printf("%zu", dnn_row_place(self, tensor, 0) + skipped);
    return dnn_c_printf("offsetof(%s_outputs, %s%d) + %zu", self->name,
                        part.is_length ? "length" : "output", dnn_port_of(part.store)->index,
                        skipped);
}

static void write_part(const dnn_writer *self, FILE *file, const char *field, dnn_output_part part)
{
    if (!part.store)
        return;
    const dnn_tensor *tensor = part.store->inputs[part.is_length ? DNN_STORE_LENGTH : 0];
    dnn_quant_params format = dnn_port_of(part.store)->meaning;
    fprintf(file, "        .%s = {%s, %s, %d, %d, %d, %s},\n", field,
            dnn_library_type(tensor->type), offset_of(self, part, tensor).text, part.row_step,
            part.field_step, format.zero_point,
            dnn_c_float(format.scale > 0 ? format.scale : 1).text);
}

static void write_setting(FILE *file, const char *field, const char *value)
{
    if (value)
        fprintf(file, "        .%s = %s,\n", field, value);
}

static void write_head(const dnn_writer *self, FILE *file, const dnn_c_head *head)
{
    fprintf(file, "    {\n        .rows = %d, .first_row = %d, .columns = %d, .classes = %d,\n",
            head->rows, head->first_row, head->columns, head->classes);
    write_part(self, file, "places", head->places);
    write_part(self, file, "objectness", head->objectness);
    write_part(self, file, "scores", head->scores);
    write_part(self, file, "class_numbers", head->class_numbers);
    write_part(self, file, "count", head->count);
    write_setting(file, "form", head->form);
    write_setting(file, "unit", head->unit);
    write_setting(file, "class_rule", head->class_rule);
    write_setting(file, "has_softmax", head->has_softmax ? "true" : NULL);
    write_setting(file, "may_be_per_cent", head->may_be_per_cent ? "true" : NULL);
    write_setting(file, "may_be_swapped", head->may_be_swapped ? "true" : NULL);
    write_setting(file, "is_activated", head->is_activated ? "true" : NULL);
    if (head->columns > 0)
        fprintf(file,
                "        .scale_xy = %.17g, .cell = {%.17g, %.17g}, .anchor = {%.17g, %.17g},\n",
                head->scale_xy, head->cell[0], head->cell[1], head->anchor[0], head->anchor[1]);
    fputs("    },\n", file);
}

static bool copy_functions(const dnn_writer *self, FILE *file)
{
    static const char path[] = "backends/c/shared/boxes.h";
    dnn_excerpt excerpt = {.file = file};
    bool ok = dnn_excerpt_add(&excerpt, path, self->job->detector.scan, self->error) &&
              dnn_excerpt_add(&excerpt, path, "mcu_find_boxes", self->error);
    dnn_heap_release(&excerpt.heap);
    return ok;
}

bool dnn_write_boxes(dnn_writer *self)
{
    const dnn_c_detector *detector = &self->job->detector;
    FILE *file = dnn_folder_add(&self->folder, self->error, "%s_boxes.c", self->name);
    if (!file)
        return false;
    dnn_write_banner(self, file);
    if (!dnn_streams_rows(self))
        dnn_define_places(self, file);
    dnn_write_code(self, file,
                   "#include \"$.h\"\n#include \"$_kernels/reference.h\"\n\n"
                   "typedef $_box mcu_box;\n");
    if (!copy_functions(self, file))
        return false;
    fputs("\nstatic const mcu_head heads[] = {\n", file);
    for (int i = 0; i < detector->head_count; i++)
        write_head(self, file, &detector->heads[i]);
    dnn_write_code(self, file,
                   "};\n\n"
                   "int $_find_boxes(%s, double threshold, double iou, $_box *boxes,\n"
                   "    int capacity)\n"
                   "{\n"
                   "    uint8_t marks[%d];\n"
                   "    mcu_search search = {(const uint8_t *)%s, %d, %d, threshold, iou, boxes, "
                   "capacity, marks};\n"
                   "    return mcu_find_boxes(&search, %s, heads, %d);\n"
                   "}\n",
                   source_parameter(self).text, dnn_max(detector->mark_count, 1),
                   dnn_streams_rows(self) ? "outputs" : "arena", detector->width, detector->height,
                   detector->scan, detector->head_count);
    return true;
}
