/* dnn-decode's own decoder first reads outputs of zeros. That checks their shapes and counts the
 * classes, so that only the places of the numbers are left to work out. */
#include "export/detector.h"

#include "base/numbers.h"
#include "decode/decoders/ssd.h"
#include "decode/interpret.h"
#include "decode/reading.h"

enum { BOX_FIELDS = 4, FINEST_STRIDE = 8 };

typedef struct describer {
    dnn_program *program;
    dnn_interpreter interpreter;
    dnn_output_part *outputs; /* whole: a grid's cells or else the last axis but one as the rows */
    dnn_c_detector *detector;
    dnn_error *error;
} describer;

static const dnn_op *store_of(const dnn_program *program, int index)
{
    dnn_op **op = program->ops;
    while ((*op)->family != &dnn_store_family || dnn_port_of(*op)->index != index)
        op++;
    return dnn_whole_op(*op);
}

static bool prepare_result(describer *self, int index)
{
    const dnn_graph *graph = self->interpreter.graph;
    const dnn_op *store = store_of(self->program, index);
    const dnn_port *port = dnn_port_of(store);
    dnn_data data = {.type = graph->outputs[index]->type}; /* the port has any scale */
    dnn_item item = {.name = port->name, .shape = port->shape, .data = &data};
    dnn_reading reading;
    if (!dnn_reading_start(&reading, graph, graph->outputs[index], &item, self->error))
        return false;
    dnn_result *result = &self->interpreter.question.results[index];
    const dnn_shape *shape = &reading.shape;
    result->shape = *shape;
    result->holds_indices = reading.holds_indices;
    result->softmax = port->varies ? NULL : dnn_trailing_softmax_of(graph->outputs[index]);
    result->values = dnn_heap_alloc(&self->interpreter.heap, (size_t)dnn_shape_count(shape),
                                    sizeof(float), self->error);
    int last = port->shape.rank > 0 ? (int)port->shape.dims[port->shape.rank - 1] : 1;
    self->outputs[index] = (dnn_output_part){store, .row_step = last, .field_step = 1};
    if (port->is_planar)
        self->outputs[index] =
            (dnn_output_part){store, .row_step = 1, .field_step = (int)port->shape.dims[1]};
    if (shape->rank == 4 && !reading.is_interleaved && !port->has_moved_channels)
        self->outputs[index] = (dnn_output_part){
            store, .row_step = 1, .field_step = (int)(shape->dims[2] * shape->dims[3])};
    return result->values != NULL;
}

static dnn_output_part part_of(const describer *self, const dnn_result *result)
{
    return self->outputs[result - self->interpreter.question.results];
}

static dnn_output_part from_field(dnn_output_part table, int field)
{
    table.first += field * table.field_step;
    return table;
}

static dnn_output_part length_of(dnn_output_part table)
{
    return (dnn_output_part){dnn_port_of(table.store)->varies ? table.store : NULL,
                             .is_length = true};
}

static bool add_head(const describer *self, dnn_c_head head)
{
    dnn_c_detector *detector = self->detector;
    detector->heads = dnn_heap_extend(&self->program->heap, detector->heads, detector->head_count,
                                      sizeof head, self->error);
    if (detector->heads)
        detector->heads[detector->head_count++] = head;
    return detector->heads != NULL;
}

/* The one table, with `fields` before its extras along either axis. */
static dnn_c_head table_head(const describer *self, int fields, bool prefers_columns)
{
    const dnn_question *question = &self->interpreter.question;
    const dnn_answer *answer = &self->interpreter.answer;
    const dnn_result *table = question->results;
    while (table->shape.rank != 2 && (table->shape.rank != 3 || table->shape.dims[0] != 1))
        table++;
    fields += answer->point_count * answer->point_size;
    if (answer->has_silhouettes)
        fields += (int)question->results[table == question->results].shape.dims[1];
    const int64_t *sizes = &table->shape.dims[table->shape.rank - 2];
    dnn_c_head head = {.rows = (int)sizes[0],
                       .classes = 1,
                       .places = part_of(self, table),
                       .unit = "MCU_PIXELS_OR_FRACTIONS"};
    if (sizes[1] != fields || (sizes[0] == fields && prefers_columns)) {
        head.rows = (int)sizes[1];
        head.places.field_step = part_of(self, table).row_step;
        head.places.row_step = part_of(self, table).field_step;
    }
    head.count = length_of(head.places);
    return head;
}

static dnn_c_head yolo_head(const describer *self, bool has_objectness)
{
    int classes = self->interpreter.answer.class_count;
    bool prefers_columns = !has_objectness && self->interpreter.decoder->variant != DNN_BY_ROWS;
    dnn_c_head head = table_head(self, BOX_FIELDS + has_objectness + classes, prefers_columns);
    head.classes = classes;
    head.scores = from_field(head.places, BOX_FIELDS + has_objectness);
    if (has_objectness)
        head.objectness = from_field(head.places, BOX_FIELDS);
    return head;
}

static bool describe_yolov8(const describer *self)
{
    return add_head(self, yolo_head(self, false));
}

static bool describe_yolov5(const describer *self)
{
    dnn_c_head head = yolo_head(self, true);
    head.may_be_per_cent = true;
    return add_head(self, head);
}

static bool describe_yolox(const describer *self)
{
    dnn_c_head head = yolo_head(self, true);
    int rows = head.rows;
    head.form = "MCU_IN_CELLS";
    head.unit = NULL;
    for (int stride = FINEST_STRIDE; head.first_row < rows; stride *= 2) {
        head.cell[0] = head.cell[1] = stride;
        head.columns = (int)dnn_divide_up(self->detector->width, stride);
        head.rows = head.columns * (int)dnn_divide_up(self->detector->height, stride);
        if (!add_head(self, head))
            return false;
        head.first_row += head.rows;
        head.places.first += head.rows * head.places.row_step;
        head.objectness = from_field(head.places, BOX_FIELDS);
        head.scores = from_field(head.places, BOX_FIELDS + 1);
    }
    return true;
}

static bool describe_end2end(const describer *self)
{
    dnn_c_head head = table_head(self, BOX_FIELDS + 2, false);
    head.scores = from_field(head.places, BOX_FIELDS);
    head.class_numbers = from_field(head.places, BOX_FIELDS + 1);
    head.form = self->interpreter.decoder->decode == dnn_decode_end2end ? "MCU_CORNERS" : NULL;
    return add_head(self, head);
}

static dnn_output_part list_of(const describer *self, const dnn_result *result)
{
    return (dnn_output_part){result ? part_of(self, result).store : NULL, .row_step = 1};
}

static bool describe_ssd(const describer *self)
{
    enum { CAFFE_FIELDS = 7 };
    dnn_ssd_outputs ssd = dnn_find_ssd_outputs(&self->interpreter.question);
    dnn_c_head head = {.classes = 1,
                       .form = ssd.is_y_first ? "MCU_CORNERS_Y_FIRST" : "MCU_CORNERS",
                       .unit = ssd.is_in_pixels ? NULL : "MCU_FRACTIONS"};
    if (ssd.rows) {
        dnn_output_part rows = part_of(self, ssd.rows);
        const dnn_port *port = dnn_port_of(rows.store);
        if ((port->has_moved_channels || port->is_planar) && ssd.rows->shape.dims[1] > 1)
            return dnn_fail(self->error, "its rows are not in order");
        rows = (dnn_output_part){rows.store, .row_step = CAFFE_FIELDS, .field_step = 1};
        head.rows = (int)(dnn_shape_count(&ssd.rows->shape) / CAFFE_FIELDS);
        head.class_numbers = from_field(rows, 1);
        head.scores = from_field(rows, 2);
        head.places = from_field(rows, 3);
        head.count = length_of(rows);
        return add_head(self, head);
    }
    head.rows = (int)(dnn_shape_count(&ssd.boxes->shape) / BOX_FIELDS);
    head.places = part_of(self, ssd.boxes);
    head.count = ssd.count ? list_of(self, ssd.count) : length_of(head.places);
    head.class_numbers = list_of(self, ssd.classes);
    head.scores = ssd.classes ? list_of(self, ssd.scores) : part_of(self, ssd.scores);
    head.may_be_swapped = ssd.classes != NULL;
    if (!ssd.classes) {
        head.classes = self->interpreter.answer.class_count;
        head.class_rule = "MCU_ALL_BUT_BACKGROUND";
        head.has_softmax = ssd.scores->softmax != NULL;
        self->detector->iou = DNN_SSD_IOU;
    }
    return add_head(self, head);
}

static dnn_c_head grid_head(const describer *self, const dnn_result *result)
{
    const int64_t *dims = result->shape.dims;
    return (dnn_c_head){.rows = (int)(dims[2] * dims[3]),
                        .columns = (int)dims[3],
                        .cell = {self->detector->width / (double)dims[3],
                                 self->detector->height / (double)dims[2]}};
}

static bool describe_fomo(const describer *self)
{
    const dnn_result *result = self->interpreter.question.results;
    dnn_c_head head = grid_head(self, result);
    head.classes = (int)result->shape.dims[1];
    head.scores = part_of(self, result);
    head.has_softmax = result->softmax != NULL;
    self->detector->mark_count = head.rows;
    return add_head(self, head);
}

static bool describe_darknet_head(const describer *self, const dnn_result *result)
{
    const dnn_head *given = &result->head;
    if (given->kind == DNN_HEAD_DETECTION || result->parents || given->distance_power > 0)
        return dnn_fail(self->error, "it has a YOLOv1 head, a tree of classes or DIoU suppression");
    dnn_c_head head = grid_head(self, result);
    head.classes = given->classes;
    head.has_softmax = given->has_softmax;
    head.is_activated = given->is_activated;
    head.scale_xy = given->scale_xy;
    for (int i = 0; i < given->anchor_count; i++) {
        head.places = from_field(part_of(self, result), i * (BOX_FIELDS + 1 + given->classes));
        head.objectness = from_field(head.places, BOX_FIELDS);
        head.scores = from_field(head.places, BOX_FIELDS + 1);
        for (int axis = 0; axis < 2; axis++)
            head.anchor[axis] =
                given->anchors[i][axis] * (given->kind == DNN_HEAD_REGION ? head.cell[axis] : 1);
        if (!add_head(self, head))
            return false;
    }
    return true;
}

static bool describe_darknet(const describer *self)
{
    const dnn_question *question = &self->interpreter.question;
    for (int i = 0; i < question->result_count; i++) {
        if (question->results[i].head.output && !describe_darknet_head(self, &question->results[i]))
            return false;
    }
    return true;
}

static const struct {
    dnn_decode_function *decode;
    bool (*describe)(const describer *self);
    const char *scan;
} KINDS[] = {
    {dnn_decode_yolov5, describe_yolov5, "mcu_scan_table"},
    {dnn_decode_yolov8, describe_yolov8, "mcu_scan_table"},
    {dnn_decode_yolox, describe_yolox, "mcu_scan_table"},
    {dnn_decode_end2end, describe_end2end, "mcu_scan_table"},
    {dnn_decode_rtdetr, describe_end2end, "mcu_scan_table"},
    {dnn_decode_ssd, describe_ssd, "mcu_scan_table"},
    {dnn_decode_fomo, describe_fomo, "mcu_scan_cells"},
    {dnn_decode_darknet, describe_darknet, "mcu_scan_anchor"},
};

static bool describe(describer *self)
{
    dnn_interpreter *interpreter = &self->interpreter;
    const dnn_question *question = &interpreter->question;
    self->outputs = dnn_heap_alloc(&interpreter->heap, question->result_count,
                                   sizeof *self->outputs, self->error);
    bool ok = self->outputs != NULL;
    for (int i = 0; ok && i < question->result_count; i++)
        ok = prepare_result(self, i);
    if (!ok || !dnn_interpret(interpreter, 0, 0) || !dnn_need_input_size(question))
        return false;
    *self->detector = (dnn_c_detector){.width = question->framing.input_width,
                                       .height = question->framing.input_height,
                                       .threshold = question->threshold,
                                       .iou = question->iou};
    for (int i = 0; i < DNN_COUNT(KINDS) && !interpreter->answer.is_oriented; i++) {
        self->detector->scan = KINDS[i].scan;
        if (KINDS[i].decode == interpreter->decoder->decode)
            return KINDS[i].describe(self);
    }
    return dnn_fail(self->error, "they are of the kind %s", interpreter->decoder->name);
}

bool dnn_describe_detector(const dnn_graph *graph, dnn_program *program, dnn_c_detector *detector,
                           const char **labels, dnn_error *error)
{
    dnn_error cause = {0};
    dnn_decode_options defaults = {0};
    describer self = {.program = program, .detector = detector, .error = &cause};
    bool has_boxes = dnn_interpreter_start(&self.interpreter, graph, &defaults, &cause) &&
                     self.interpreter.decoder && self.interpreter.decoder->kind == DNN_ANSWER_BOXES;
    bool is_described = has_boxes && describe(&self);
    const dnn_answer *answer = &self.interpreter.answer;
    if (!is_described && (size_t)answer->class_count != answer->labels.count)
        *labels = NULL;
    dnn_interpreter_release(&self.interpreter);
    if (!is_described)
        *detector = (dnn_c_detector){0};
    if (cause.code == DNN_ERROR_OUT_OF_MEMORY)
        return dnn_fail_like(error, &cause);
    if (has_boxes && !is_described)
        dnn_note(error, "no C is written for the detector's boxes: %s", cause.message);
    return true;
}
