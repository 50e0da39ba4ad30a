/* A file for each photo, and a line for each object: its class, and then fractions of the photo's
 * size. Those are a box's centre and size, perhaps with key points, or the corners of a polygon. */
#include <limits.h>
#include <math.h>
#include <string.h>

#include "base/cells.h"
#include "base/text.h"
#include "decode/truth/objects.h"

enum { BOX_NUMBERS = 4, ORIENTED_NUMBERS = 8, VISIBLE = 2 };

/* Labelling tools let a box reach a little past the photo. Pixels would be far beyond this. */
static const double MOST_FRACTION = 2;

typedef struct line_numbers {
    double index;
    int count; /* after the class */
    double first[ORIENTED_NUMBERS];
    double least[2], most[2]; /* of every x, and of every y */
    /* Of every third number after a box, which for a key point says whether it is visible. */
    int flags, visible_flags;
    int zeros; /* after a box */
} line_numbers;

/* Where white space or semicolons separate the numbers, a comma within one is a decimal point. */
static void settle_commas(char *line)
{
    if (strchr(line, '.') || !strpbrk(line, " \t;"))
        return;
    for (char *at = line; (at = strchr(at, ',')); at++) {
        if (at[1] >= '0' && at[1] <= '9')
            *at = '.';
    }
}

static bool read_numbers(char *line, line_numbers *numbers, dnn_error *error)
{
    *numbers = (line_numbers){.count = -1, .least = {INFINITY, INFINITY}};
    settle_commas(line);
    for (char *word; (word = strsep(&line, DNN_CELL_SEPARATORS));) {
        double value;
        if (!*word)
            continue;
        if (!dnn_text_to_real(word, &value) || !isfinite(value))
            return dnn_fail(error, "'%.40s' is no number", word);
        int place = numbers->count++;
        if (place < 0) {
            numbers->index = value;
            continue;
        }
        if (place < ORIENTED_NUMBERS)
            numbers->first[place] = value;
        numbers->zeros += place >= BOX_NUMBERS && value == 0;
        if (place >= BOX_NUMBERS && (place - BOX_NUMBERS) % 3 == 2) {
            numbers->flags += value == 0 || value == 1 || value == VISIBLE;
            numbers->visible_flags += value == VISIBLE;
        }
        numbers->least[place % 2] = fmin(numbers->least[place % 2], value);
        numbers->most[place % 2] = fmax(numbers->most[place % 2], value);
    }
    return true;
}

static dnn_finding centred_box(double x, double y, double width, double height)
{
    return (dnn_finding){.left = (float)(x - width / 2),
                         .top = (float)(y - height / 2),
                         .right = (float)(x + width / 2),
                         .bottom = (float)(y + height / 2)};
}

/* Opposite sides are averaged, since the corners are rounded. */
static dnn_finding oriented_box(const double *corners, const dnn_image *photo)
{
    double x[4], y[4];
    for (size_t i = 0; i < 4; i++) {
        x[i] = corners[2 * i] * photo->width;
        y[i] = corners[2 * i + 1] * photo->height;
    }
    double along[] = {(x[1] - x[0] + x[2] - x[3]) / 2, (y[1] - y[0] + y[2] - y[3]) / 2};
    double across[] = {(x[3] - x[0] + x[2] - x[1]) / 2, (y[3] - y[0] + y[2] - y[1]) / 2};
    dnn_finding box = centred_box((x[0] + x[1] + x[2] + x[3]) / 4, (y[0] + y[1] + y[2] + y[3]) / 4,
                                  hypot(along[0], along[1]), hypot(across[0], across[1]));
    box.angle = (float)atan2(along[1], along[0]);
    return box;
}

/* Where the model has none, the flags must rule out a polygon, whose corners may be at 0 or 1. */
static bool has_key_points(const dnn_answer *answer, const line_numbers *numbers)
{
    int rest = numbers->count - BOX_NUMBERS;
    int points = answer->point_count;
    if (points > 0 && (rest == 2 * points || rest == 3 * points))
        return true;
    return rest == 3 * numbers->flags &&
           (rest % 2 != 0 || numbers->visible_flags > 0 || numbers->zeros == rest);
}

static bool check_fractions(double least, double most, dnn_error *error)
{
    return (least >= 1 - MOST_FRACTION && most <= MOST_FRACTION) ||
           dnn_fail(error, "has %g, but its numbers must be fractions of the photo's size",
                    most > MOST_FRACTION ? most : least);
}

static bool read_box(const line_numbers *numbers, const dnn_answer *answer, const dnn_image *photo,
                     dnn_finding *box, dnn_error *error)
{
    const double *first = numbers->first;
    if (answer->is_oriented && numbers->count != ORIENTED_NUMBERS)
        return dnn_fail(error, "has %d numbers after the class, but an oriented box has 4 corners",
                        numbers->count);
    if (numbers->count == BOX_NUMBERS || has_key_points(answer, numbers)) {
        for (int i = 0; i < BOX_NUMBERS; i++) {
            if (!check_fractions(first[i], first[i], error))
                return false;
        }
        *box = centred_box(first[0] * photo->width, first[1] * photo->height,
                           first[2] * photo->width, first[3] * photo->height);
        return (first[2] >= 0 && first[3] >= 0) || dnn_fail(error, "has a negative size");
    }
    if (numbers->count < BOX_NUMBERS || numbers->count % 2 != 0)
        return dnn_fail(error, "has %d numbers after the class, which are no box and no polygon",
                        numbers->count);
    const double *least = numbers->least;
    const double *most = numbers->most;
    if (!check_fractions(fmin(least[0], least[1]), fmax(most[0], most[1]), error))
        return false;
    *box = answer->is_oriented ? oriented_box(first, photo)
                               : (dnn_finding){.left = (float)(least[0] * photo->width),
                                               .top = (float)(least[1] * photo->height),
                                               .right = (float)(most[0] * photo->width),
                                               .bottom = (float)(most[1] * photo->height)};
    return true;
}

static bool read_line(const dnn_truth *truth, const dnn_answer *answer, const dnn_image *photo,
                      char *line, dnn_object *object)
{
    line_numbers numbers;
    if (!read_numbers(line, &numbers, truth->error))
        return false;
    if (numbers.index != floor(numbers.index) || fabs(numbers.index) > INT32_MAX)
        return dnn_fail(truth->error, "%g is no class number", numbers.index);
    if (!dnn_truth_check_class(truth, (int64_t)numbers.index) ||
        !read_box(&numbers, answer, photo, &object->box, truth->error))
        return false;
    object->box.index = (int)numbers.index;
    return true;
}

bool dnn_read_yolo_labels(const dnn_truth *truth, const dnn_answer *answer,
                          const dnn_sample *sample, dnn_heap *heap, dnn_objects *objects)
{
    char path[PATH_MAX];
    *objects = (dnn_objects){.photo_id = (int64_t)sample->number};
    objects->is_missing = !dnn_truth_find_file(truth, sample->name, ".txt", path, sizeof path);
    if (objects->is_missing)
        return true;
    char *text = dnn_text_read_file(path, heap, truth->error);
    if (!text)
        return false;
    char *line;
    for (int number = 1; (line = strsep(&text, "\n")); number++) {
        line[strcspn(line, "#")] = '\0';
        if (!line[strspn(line, DNN_CELL_SEPARATORS)])
            continue;
        dnn_object object = {0};
        if (!read_line(truth, answer, sample->photo, dnn_text_trim(line), &object))
            return dnn_fail_at(truth->error, "%s: line %d", path, number);
        if (!dnn_objects_add(objects, object, heap, truth->error))
            return false;
    }
    return true;
}
