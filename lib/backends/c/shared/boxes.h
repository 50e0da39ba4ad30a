/* From a detector's outputs in the arena to the boxes that dnn-decode finds. It has no memory but
 * the caller's list, so it reads the outputs again if the candidates do not all fit there. The
 * emitted file defines mcu_box. */

/* A table in the arena. Without a type, it is absent. */
typedef struct mcu_numbers {
    dnn_type type;
    uint32_t offset;
    int row_step, field_step; /* in elements */
    int32_t zero_point;
    float scale;
} mcu_numbers;

/* What the four numbers of a box are. */
typedef enum mcu_box_form {
    MCU_CENTRE_AND_SIZE,
    MCU_CORNERS,
    MCU_CORNERS_Y_FIRST,
    MCU_IN_CELLS /* an offset within the row's cell, and the logarithm of a size */
} mcu_box_form;

typedef enum mcu_box_unit { MCU_PIXELS, MCU_FRACTIONS, MCU_PIXELS_OR_FRACTIONS } mcu_box_unit;

/* Which classes a row stands for. */
typedef enum mcu_class_rule { MCU_BEST_CLASS, MCU_ALL_BUT_BACKGROUND } mcu_class_rule;

/* Candidates, a row each. Those of a grid are its cells, line by line. */
typedef struct mcu_head {
    int rows, first_row, columns, classes;
    mcu_numbers places, objectness, scores, class_numbers, count;
    mcu_box_form form;
    mcu_box_unit unit;
    mcu_class_rule class_rule;
    bool has_softmax, may_be_per_cent;
    bool may_be_swapped; /* the scores and the class numbers are, unless those are whole */
    bool is_activated;   /* as in dnn_head, like the next */
    double scale_xy;
    double cell[2], anchor[2]; /* width and height, in pixels */
} mcu_head;

/* The first `kept` boxes are final. Those after them are candidates, best first. */
typedef struct mcu_search {
    const uint8_t *arena;
    float width, height; /* of the input */
    double threshold, iou;
    mcu_box *boxes;
    int capacity;
    uint8_t *marks; /* one for each cell, where cells are joined */
    int kept, count;
    bool has_left_out;
} mcu_search;

static float number_at(const mcu_search *search, const mcu_numbers *table, int row, int field)
{
    const void *first = MCU_AT(search->arena, table->offset);
    int index = row * table->row_step + field * table->field_step;
    if (dnn_type_is_quantized(table->type))
        return (float)(dnn_level_at(table->type, first, index) - table->zero_point) * table->scale;
    return (float)dnn_element_real(table->type, first, index);
}

static bool is_better(const mcu_box *a, const mcu_box *b)
{
    if (a->score != b->score)
        return a->score > b->score;
    if (a->row != b->row)
        return a->row < b->row;
    if (a->index != b->index)
        return a->index < b->index;
    return a->top != b->top ? a->top < b->top : a->left < b->left;
}

static double shared_area(const mcu_box *a, const mcu_box *b)
{
    double width = (double)fminf(a->right, b->right) - fmaxf(a->left, b->left);
    double height = (double)fminf(a->bottom, b->bottom) - fmaxf(a->top, b->top);
    return width > 0 && height > 0 ? width * height : 0;
}

static bool is_suppressed(const mcu_search *search, const mcu_box *box)
{
    for (const mcu_box *rival = search->boxes; rival < search->boxes + search->kept; rival++) {
        double shared = rival->index == box->index ? shared_area(rival, box) : 0;
        if (shared > 0 &&
            shared / (shared_area(rival, rival) + shared_area(box, box) - shared) > search->iou)
            return true;
    }
    return false;
}

/* Whatever is no worse than the last final box has been dealt with in an earlier round. */
static void offer(mcu_search *search, mcu_box box)
{
    mcu_box *boxes = search->boxes;
    if ((search->kept > 0 && !is_better(&boxes[search->kept - 1], &box)) ||
        is_suppressed(search, &box))
        return;
    if (search->count == search->capacity) {
        search->has_left_out = true;
        if (!is_better(&box, &boxes[search->count - 1]))
            return;
        search->count--;
    }
    int place = search->count++;
    for (; place > search->kept && is_better(&box, &boxes[place - 1]); place--)
        boxes[place] = boxes[place - 1];
    boxes[place] = box;
}

/* The share that a softmax over the row gives one class. */
static double share_of(const mcu_search *search, const mcu_head *head, int row, int index)
{
    double total = 0;
    double own = number_at(search, &head->scores, row, index);
    for (int i = 0; i < head->classes; i++)
        total += exp(number_at(search, &head->scores, row, i) - own);
    return 1 / total;
}

static float largest_of(const mcu_search *search, const mcu_numbers *table, int rows, int fields)
{
    float largest = 0;
    for (int row = 0; row < rows; row++) {
        for (int field = 0; field < fields; field++)
            largest = fmaxf(largest, fabsf(number_at(search, table, row, field)));
    }
    return largest;
}

static void offer_row(mcu_search *search, const mcu_head *head, bool has_fractions, int row,
                      int index, float score)
{
    if (!(score > 0) || score < search->threshold)
        return;
    float start[2], end[2];
    for (int axis = 0; axis < 2; axis++) {
        int field = head->form == MCU_CORNERS_Y_FIRST ? 1 - axis : axis;
        float unit = !has_fractions ? 1 : axis == 0 ? search->width : search->height;
        float first = number_at(search, &head->places, row, field) * unit;
        float second = number_at(search, &head->places, row, 2 + field) * unit;
        if (head->form == MCU_IN_CELLS) {
            first += (float)(axis == 0 ? row % head->columns : row / head->columns);
            first *= (float)head->cell[axis];
            second = (float)exp(second) * (float)head->cell[axis];
        }
        bool has_corners = head->form == MCU_CORNERS || head->form == MCU_CORNERS_Y_FIRST;
        start[axis] = has_corners ? first : first - second / 2;
        end[axis] = has_corners ? second : first + second / 2;
    }
    mcu_box box = {index, score, start[0], start[1], end[0], end[1], head->first_row + row};
    offer(search, box);
}

static int best_class(const mcu_search *search, const mcu_head *head, int row)
{
    int best = 0;
    float most = number_at(search, &head->scores, row, 0);
    for (int i = 1; i < head->classes; i++) {
        float score = number_at(search, &head->scores, row, i);
        best = score > most ? i : best;
        most = score > most ? score : most;
    }
    return best;
}

static float score_at(const mcu_search *search, const mcu_head *head, int row, int index)
{
    return head->has_softmax ? (float)share_of(search, head, row, index)
                             : number_at(search, &head->scores, row, index);
}

/* No grid has cells so small that a table in pixels would stay below 4. */
static void scan_rows(mcu_search *search, const mcu_head *head)
{
    bool has_fractions =
        head->unit == MCU_FRACTIONS || (head->unit == MCU_PIXELS_OR_FRACTIONS &&
                                        largest_of(search, &head->places, head->rows, 4) < 4);
    bool is_per_cent = head->may_be_per_cent &&
                       largest_of(search, &head->objectness, head->rows, 1 + head->classes) > 1.1F;
    float full = is_per_cent ? 100 : 1;
    float rows = head->count.type ? number_at(search, &head->count, 0, 0) : (float)head->rows;
    for (int row = 0; row < head->rows && (float)row < rows; row++) {
        if (head->class_rule == MCU_ALL_BUT_BACKGROUND) {
            for (int i = 1; i < head->classes; i++)
                offer_row(search, head, has_fractions, row, i, score_at(search, head, row, i));
            continue;
        }
        int index = best_class(search, head, row);
        float score = score_at(search, head, row, index) / full;
        if (head->objectness.type)
            score *= number_at(search, &head->objectness, row, 0) / full;
        if (head->class_numbers.type)
            index = (int)roundf(
                fminf(fmaxf(number_at(search, &head->class_numbers, row, 0), 0), UINT16_MAX));
        offer_row(search, head, has_fractions, row, index, score);
    }
}

/* The YOLO family since YOLOv5, and SSD. */
static void mcu_scan_table(mcu_search *search, const mcu_head *given)
{
    mcu_head head = *given;
    for (int row = 0; given->may_be_swapped && row < given->rows; row++) {
        float number = number_at(search, &given->class_numbers, row, 0);
        if (number != floorf(number)) {
            head.scores = given->class_numbers;
            head.class_numbers = given->scores;
        }
    }
    scan_rows(search, &head);
}

static double activated(const mcu_head *head, double x)
{
    return head->is_activated ? x : 1 / (1 + exp(-x));
}

/* One anchor of a Darknet head. */
static void mcu_scan_anchor(mcu_search *search, const mcu_head *head)
{
    for (int row = 0; row < head->rows; row++) {
        double objectness = activated(head, number_at(search, &head->objectness, row, 0));
        if (!(objectness >= search->threshold))
            continue;
        float start[2], end[2];
        for (int axis = 0; axis < 2; axis++) {
            int cell = axis == 0 ? row % head->columns : row / head->columns;
            double offset = activated(head, number_at(search, &head->places, row, axis)) - 0.5;
            double centre = (cell + 0.5 + offset * head->scale_xy) * head->cell[axis];
            double size = number_at(search, &head->places, row, 2 + axis);
            size = (head->is_activated ? 4 * size * size : exp(size)) * head->anchor[axis];
            start[axis] = (float)(centre - size / 2);
            end[axis] = (float)(centre + size / 2);
        }
        for (int i = 0; i < head->classes; i++) {
            double share = head->has_softmax
                               ? share_of(search, head, row, i)
                               : activated(head, number_at(search, &head->scores, row, i));
            mcu_box box = {i, (float)(objectness * share), start[0], start[1], end[0], end[1], 0};
            if (box.score >= search->threshold)
                offer(search, box);
        }
    }
}

enum { CELL_EMPTY, CELL_FULL, CELL_REACHED };

/* Grows the box, which is in cells, by a reached one, and reaches the full ones around that. */
static void visit_cell(mcu_search *search, const mcu_head *head, int cell, mcu_box *box)
{
    int x = cell % head->columns;
    int y = cell / head->columns;
    search->marks[cell] = CELL_EMPTY;
    box->score = fmaxf(box->score, score_at(search, head, cell, box->index));
    box->left = fminf(box->left, (float)x);
    box->top = fminf(box->top, (float)y);
    box->right = fmaxf(box->right, (float)x + 1);
    box->bottom = fmaxf(box->bottom, (float)y + 1);
    for (int i = 0; i < 9; i++) {
        int column = x + i % 3 - 1;
        int other = (y + i / 3 - 1) * head->columns + column;
        if (column >= 0 && column < head->columns && other >= 0 && other < head->rows &&
            search->marks[other] == CELL_FULL)
            search->marks[other] = CELL_REACHED;
    }
}

static mcu_box join_cells(mcu_search *search, const mcu_head *head, int first, int index)
{
    mcu_box box = {index, 0, INFINITY, INFINITY, 0, 0, 0};
    search->marks[first] = CELL_REACHED;
    for (int cell = first; cell < head->rows; cell++) {
        if (search->marks[cell] != CELL_REACHED)
            continue;
        visit_cell(search, head, cell, &box);
        cell = dnn_max(cell - head->columns - 2, first);
    }
    box.left *= (float)head->cell[0];
    box.right *= (float)head->cell[0];
    box.top *= (float)head->cell[1];
    box.bottom *= (float)head->cell[1];
    return box;
}

/* FOMO: cells of one class that touch are one object. Scores beyond 0 to 1 are logits. */
static void mcu_scan_cells(mcu_search *search, const mcu_head *given)
{
    mcu_head head = *given;
    for (int i = 0; i < head.rows * head.classes; i++) {
        float score = number_at(search, &head.scores, i / head.classes, i % head.classes);
        head.has_softmax |= score < -0.01F || score > 1.01F;
    }
    for (int index = 1; index < head.classes; index++) {
        for (int cell = 0; cell < head.rows; cell++)
            search->marks[cell] =
                score_at(search, &head, cell, index) >= search->threshold ? CELL_FULL : CELL_EMPTY;
        for (int cell = 0; cell < head.rows; cell++) {
            if (search->marks[cell] == CELL_FULL)
                offer(search, join_cells(search, &head, cell, index));
        }
    }
}

/* Makes those candidates final that no better box suppresses. The first always is. */
static void settle(mcu_search *search)
{
    for (int i = search->kept; i < search->count; i++) {
        if (!is_suppressed(search, &search->boxes[i]))
            search->boxes[search->kept++] = search->boxes[i];
    }
    search->count = search->kept;
}

static int mcu_find_boxes(mcu_search *search, void (*scan)(mcu_search *, const mcu_head *),
                          const mcu_head *heads, int head_count)
{
    search->has_left_out = true;
    while (search->has_left_out && search->kept < search->capacity) {
        search->has_left_out = false;
        for (int i = 0; i < head_count; i++)
            scan(search, &heads[i]);
        settle(search);
    }
    for (mcu_box *box = search->boxes; box < search->boxes + search->kept; box++) {
        box->left = fminf(fmaxf(box->left, 0), search->width);
        box->right = fminf(fmaxf(box->right, 0), search->width);
        box->top = fminf(fmaxf(box->top, 0), search->height);
        box->bottom = fminf(fmaxf(box->bottom, 0), search->height);
    }
    return search->kept;
}
