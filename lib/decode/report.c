#include "decode/report.h"

#include "base/json.h"

static json_t *json_of_points(const dnn_point *points, int count, int size)
{
    json_t *list = json_array();
    for (int i = 0; i < count; i++) {
        json_t *point = dnn_json_append(json_array(), dnn_json_number(points[i].x));
        point = dnn_json_append(point, dnn_json_number(points[i].y));
        if (size == 3)
            point = dnn_json_append(point, dnn_json_number(points[i].score));
        list = dnn_json_append(list, point);
    }
    return list;
}

/* COCO's run lengths: down each column of the picture in turn, starting with what is not covered.
 */
static json_t *json_of_silhouette(const dnn_silhouette *silhouette, int width, int height)
{
    json_t *counts = json_array();
    int64_t run_start = 0;
    int64_t run_end = -1; /* of the last covered run */
    for (int x = silhouette->left; x < silhouette->left + silhouette->width; x++) {
        for (int y = silhouette->top; y < silhouette->top + silhouette->height; y++) {
            int64_t place = (int64_t)x * height + y;
            if (!dnn_silhouette_covers(silhouette, x, y))
                continue;
            if (place != run_end) {
                if (run_end >= 0)
                    counts = dnn_json_append(counts, json_integer(run_end - run_start));
                counts =
                    dnn_json_append(counts, json_integer(run_end < 0 ? place : place - run_end));
                run_start = place;
            }
            run_end = place + 1;
        }
    }
    counts = dnn_json_append(counts, json_integer(run_end - run_start));
    if (run_end < (int64_t)width * height)
        counts = dnn_json_append(counts, json_integer((int64_t)width * height - run_end));
    dnn_report_row mask = {0};
    dnn_row_put(&mask, "size", dnn_json_integers((int64_t[]){height, width}, 2));
    dnn_row_put(&mask, "counts", counts);
    return dnn_row_finish(&mask);
}

static void describe(dnn_report_row *row, const dnn_answer *answer, const dnn_finding *finding)
{
    dnn_label room;
    dnn_row_count(row, "index", finding->index);
    dnn_row_number(row, "score", finding->score);
    if (answer->kind == DNN_ANSWER_BOXES) {
        dnn_row_number(row, "x", finding->left);
        dnn_row_number(row, "y", finding->top);
        dnn_row_number(row, "width", finding->right - finding->left);
        dnn_row_number(row, "height", finding->bottom - finding->top);
    }
    dnn_row_text(row, "label", dnn_label_of(&answer->labels, finding->index, &room));
    if (answer->is_oriented)
        dnn_row_number(row, "angle", finding->angle);
    if (answer->has_silhouettes)
        dnn_row_count(row, "area", finding->silhouette ? finding->silhouette->area : 0);
}

/* Adds what no column could hold. */
static json_t *json_of_finding(const dnn_answer *answer, const dnn_finding *finding)
{
    dnn_report_row row = {0};
    describe(&row, answer, finding);
    if (answer->is_oriented) {
        dnn_point corners[4];
        dnn_box_corners(finding, corners);
        dnn_row_put(&row, "corners", json_of_points(corners, 4, 2));
    }
    if (finding->points)
        dnn_row_put(&row, "keypoints",
                    json_of_points(finding->points, answer->point_count, answer->point_size));
    if (finding->silhouette)
        dnn_row_put(&row, "mask",
                    json_of_silhouette(finding->silhouette, answer->width, answer->height));
    return dnn_row_finish(&row);
}

static json_t *json_of_findings(const dnn_answer *answer)
{
    json_t *list = json_array();
    for (size_t i = 0; i < answer->findings.count; i++)
        list = dnn_json_append(list, json_of_finding(answer, &answer->findings.items[i]));
    return list;
}

static double mean_score(const dnn_findings *findings)
{
    double mean = 0;
    for (size_t i = 0; i < findings->count; i++)
        mean += findings->items[i].score / (double)findings->count;
    return mean;
}

static void describe_sample(dnn_report_row *row, const dnn_answer *answer, bool as_json)
{
    static const char *const LISTS[] = {
        [DNN_ANSWER_CLASSES] = "classes",
        [DNN_ANSWER_BOXES] = "boxes",
        [DNN_ANSWER_MASK] = "classes",
        [DNN_ANSWER_TEXT] = "characters",
    };
    if (answer->kind == DNN_ANSWER_IMAGE) {
        dnn_row_count(row, "width", answer->image.width);
        dnn_row_count(row, "height", answer->image.height);
        return;
    }
    if (answer->kind == DNN_ANSWER_TEXT) {
        dnn_row_number(row, "score", mean_score(&answer->findings));
        dnn_row_text(row, "text", answer->text);
    }
    if (as_json)
        dnn_row_put(row, LISTS[answer->kind], json_of_findings(answer));
}

static dnn_report_row start_row(size_t number, const char *name)
{
    dnn_report_row row = {0};
    dnn_row_put(&row, "sample", name ? dnn_json_text(name) : json_integer((json_int_t)number));
    return row;
}

void dnn_report_answer(dnn_answer_report *self, const dnn_answer *answer, size_t number,
                       const char *name)
{
    if (self->as_json || answer->kind == DNN_ANSWER_TEXT || answer->kind == DNN_ANSWER_IMAGE) {
        dnn_report_row row = start_row(number, name);
        describe_sample(&row, answer, self->as_json);
        dnn_table_add(&self->table, dnn_row_finish(&row));
        return;
    }
    for (size_t i = 0; i < answer->findings.count; i++) {
        dnn_report_row row = start_row(number, name);
        describe(&row, answer, &answer->findings.items[i]);
        dnn_table_add(&self->table, dnn_row_finish(&row));
    }
}

void dnn_report_name_samples(dnn_answer_report *self, const dnn_lines *names)
{
    dnn_table *table = &self->table;
    for (size_t i = 0; i < json_array_size(table->rows); i++) {
        json_t *row = json_array_get(table->rows, i);
        const char *name = names->items[json_integer_value(json_object_get(row, "sample"))];
        table->failed =
            json_object_set_new(row, "sample", dnn_json_text(name)) != 0 || table->failed;
    }
}

bool dnn_report_flush(dnn_answer_report *self, dnn_error *error)
{
    dnn_table *table = &self->table;
    bool by_lines = self->as_json && !table->failed;
    bool ok = by_lines || dnn_table_write_part(table, self->widths, self->output, error);
    for (size_t i = 0; by_lines && ok && i < json_array_size(table->rows); i++)
        ok = dnn_json_write(json_incref(json_array_get(table->rows, i)), self->output, error);
    dnn_table_release(table);
    return ok;
}

bool dnn_report_finish(dnn_answer_report *self, const dnn_answer *answer, dnn_error *error)
{
    if (!dnn_report_flush(self, error))
        return false;
    if (self->as_json || self->widths[0] > 0)
        return true;
    dnn_report_row row = start_row(0, NULL);
    describe(&row, answer, &(dnn_finding){0});
    dnn_table_add(&self->table, dnn_row_finish(&row));
    return dnn_table_write_header(&self->table, self->output, error);
}
