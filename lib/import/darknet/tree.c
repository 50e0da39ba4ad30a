/* YOLO9000's hierarchy of classes: a file with a name and a parent's line number on each line. */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/numbers.h"
#include "base/text.h"
#include "graph/metadata.h"
#include "import/darknet/darknet.h"

static bool is_file(const char *path)
{
    struct stat status;
    return path && strcmp(path, "-") != 0 && stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

/* Darknet ran in the folder above cfg/, so a relative path is also tried from there. */
static char *read_file(dnn_darknet *net, const char *path)
{
    dnn_heap *work = &net->import->work;
    dnn_error *error = net->builder->error;
    const char *cfg = net->import->path;
    const char *slash = strrchr(cfg, '/');
    int folder = slash ? (int)(slash - cfg) + 1 : 0;
    const char *const ways[] = {"", "../"};
    const char *found = path;
    for (int i = 0; i < DNN_COUNT(ways) && found && !is_file(found); i++)
        found = dnn_heap_printf(work, error, "%.*s%s%s", folder, cfg, ways[i], path);
    if (found && !is_file(found))
        dnn_error_set(error, "tree=%s names no file", path);
    char *text = is_file(found) ? dnn_text_read_file(found, work, error) : NULL;
    return dnn_build_check(net->builder, text != NULL) ? text : NULL;
}

const int *dnn_darknet_tree(dnn_darknet *net, const char *output, int64_t classes)
{
    dnn_builder *builder = net->builder;
    const char *path = dnn_cfg_string(net->section, "tree", NULL);
    char *text = path && !builder->failed ? read_file(net, path) : NULL;
    if (!text)
        return NULL;
    int *parents = dnn_build_alloc(builder, strlen(text), sizeof *parents);
    int count = 0;
    for (char *line; parents && (line = dnn_text_next(&text, '\n'));) {
        if (*line == '\0')
            continue;
        int64_t parent;
        if (!dnn_text_to_integer(dnn_text_trim(line + strcspn(line, " \t")), &parent) ||
            parent < -1 || parent >= count) {
            dnn_build_fail(builder, "%s: entry %d has no earlier entry as its parent", path, count);
            return NULL;
        }
        parents[count++] = (int)parent;
    }
    if (count != classes)
        dnn_build_fail(builder, "%s has %d entries, but there are %lld classes", path, count,
                       (long long)classes);
    bool ok = !builder->failed &&
              dnn_metadata_add_tree(builder->graph, output, parents, count, builder->error);
    return dnn_build_check(builder, ok) ? parents : NULL;
}

static dnn_value *gather(dnn_darknet *net, dnn_value *value, dnn_shape shape,
                         const int64_t *indices)
{
    dnn_builder *builder = net->builder;
    dnn_node *node = dnn_build_node(builder, "Gather", dnn_darknet_part(net, "gathered"), value);
    dnn_build_input(
        builder, node,
        dnn_build_array(builder, dnn_darknet_part(net, "indices"), DNN_INT64, shape, indices));
    dnn_build_int(builder, node, "axis", 1);
    return dnn_build_finish(builder, node);
}

/* Each run of siblings becomes a row, filled up with a score that gets no share. */
dnn_value *dnn_darknet_tree_softmax(dnn_darknet *net, dnn_value *scores, const int *parents)
{
    enum { MAX_CELLS = 1 << 24 };
    dnn_builder *builder = net->builder;
    int64_t count = dnn_shape_product(&net->input->shape, 1, 4);
    int64_t rows = 0;
    int64_t width = 0;
    for (int64_t i = 0, column = 0; i < count; i++) {
        column = i > 0 && parents[i] == parents[i - 1] ? column + 1 : 0;
        rows += column == 0;
        width = dnn_clamp(column + 1, width, count);
    }
    if (rows * width > MAX_CELLS)
        dnn_build_fail(builder, "the tree is too uneven");
    int64_t *classes = dnn_build_alloc(builder, (size_t)(rows * width), sizeof *classes);
    int64_t *cells = dnn_build_alloc(builder, (size_t)count, sizeof *cells);
    if (!classes || !cells)
        return NULL;
    for (int64_t cell = 0; cell < rows * width; cell++)
        classes[cell] = count;
    for (int64_t i = 0, row = 0; i < count; i++) {
        cells[i] = i > 0 && parents[i] == parents[i - 1] ? cells[i - 1] + 1 : row++ * width;
        classes[cells[i]] = i;
    }
    dnn_shape flat = {2, {0, -1}};
    dnn_value *value = dnn_build_reshape(builder, dnn_darknet_part(net, "flat"), scores, flat);
    value = dnn_compose_pad(builder, dnn_darknet_part(net, "filled"), value,
                            &(dnn_margins){.after = {0, 1}, .fill = -1e30});
    value = gather(net, value, (dnn_shape){2, {rows, width}}, classes);
    value = dnn_compose_with_axis(builder, "Softmax", net->name, value, 2);
    value = dnn_build_reshape(builder, dnn_darknet_part(net, "cells"), value, flat);
    return gather(net, value, (dnn_shape){1, {count}}, cells);
}
