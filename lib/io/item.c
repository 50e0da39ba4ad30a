#include "io/item.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "io/csv.h"
#include "io/npz.h"

typedef struct head {
    uint8_t bytes[DNN_SOURCE_PEEK_BYTES];
    size_t count;
} head;

bool dnn_has_extension(const char *path, const char *extensions)
{
    const char *dot = strrchr(path, '.');
    char extension[8] = "";
    for (size_t i = 0; dot && dot[i] && i + 1 < sizeof extension; i++)
        extension[i] = (char)tolower((unsigned char)dot[i]);
    return dnn_text_lists(extensions, extension);
}

void dnn_item_free(dnn_item *item)
{
    if (!item)
        return;
    dnn_source_close(item->source);
    dnn_photo_close(&item->photo);
    free(item->image.pixels);
    dnn_heap_release(&item->resampled.heap);
    dnn_heap_release(&item->heap);
    free(item);
}

bool dnn_item_blame(const dnn_item *item, dnn_error *error)
{
    if (item->kind == DNN_ITEM_PHOTO && item->index > 0)
        dnn_error_locate(error, "frame %" PRId64, item->index + 1);
    return dnn_fail_at(error, "%s", item->name);
}

bool dnn_item_spool(dnn_item *item, dnn_error *error)
{
    if (item->kind == DNN_ITEM_PHOTO)
        return dnn_photo_hold(&item->photo, error) || dnn_item_blame(item, error);
    if (!item->pipe)
        return true;
    const dnn_npy_header *header = &item->header;
    item->source = dnn_source_spool_part(item->pipe, header->data_offset,
                                         header->end_offset - header->data_offset, error);
    item->pipe = NULL;
    item->data = item->source ? dnn_npy_data(&item->heap, item->source, header, error) : NULL;
    return item->data || dnn_item_blame(item, error);
}

bool dnn_item_decode(dnn_item *item, dnn_error *error)
{
    if (!dnn_image_decode(&item->photo, &item->image, error))
        return dnn_item_blame(item, error);
    if (item->photo.is_deep && item->index == 0)
        dnn_note(error, "%s: its samples are rounded to 8 bits", item->name);
    dnn_photo_close(&item->photo);
    item->data =
        dnn_data_in_memory(&item->heap, DNN_UINT8, item->data->count, item->image.pixels, error);
    return item->data != NULL;
}

/* For an item whose header is known. */
static bool attach_elements(dnn_source_cursor *cursor, dnn_item *item, dnn_error *error)
{
    cursor->offset = item->header.end_offset;
    item->shape = item->header.shape;
    if (cursor->source->is_pipe)
        item->pipe = cursor->source;
    else if (!(item->source = dnn_source_duplicate(cursor->source, error)))
        return false;
    item->data =
        dnn_npy_data(&item->heap, item->pipe ? item->pipe : item->source, &item->header, error);
    return item->data != NULL;
}

static bool read_npy(dnn_source_cursor *cursor, dnn_item *item, dnn_error *error)
{
    return dnn_npy_read_header(cursor->source, cursor->offset, &item->header, error) &&
           attach_elements(cursor, item, error);
}

static bool read_raw(dnn_source_cursor *cursor, const dnn_item_taker *taker, dnn_item *item,
                     dnn_error *error)
{
    uint64_t bytes = (uint64_t)dnn_shape_count(&taker->raw_shape) * dnn_type_size(taker->raw_type);
    uint64_t left = cursor->source->size - cursor->offset;
    if (bytes == 0 || bytes > left)
        return dnn_fail(
            error, "ends with %" PRIu64 " bytes, but a raw sample (%s, %s) has %" PRIu64, left,
            dnn_type_name(taker->raw_type), dnn_shape_format(&taker->raw_shape).text, bytes);
    item->kind = taker->raw_kind;
    item->header = (dnn_npy_header){.type = taker->raw_type,
                                    .shape = taker->raw_shape,
                                    .data_offset = cursor->offset,
                                    .end_offset = cursor->offset + bytes};
    return attach_elements(cursor, item, error);
}

static bool read_archived(dnn_item_file *file, dnn_item *item, dnn_error *error)
{
    const char *array;
    dnn_source_cursor member = {dnn_npz_next(file->archive, &array, error)};
    const char *name = dnn_heap_printf(&item->heap, error, "%s:%s", item->name, array);
    item->name = name ? name : item->name;
    item->is_archived = true;
    file->is_spent = !dnn_npz_has_more(file->archive);
    bool ok = member.source && name && read_npy(&member, item, error);
    dnn_source_close(member.source);
    return ok;
}

static bool refuse_undecoded(const dnn_data *data, size_t first, size_t count, void *elements,
                             dnn_error *error)
{
    (void)data, (void)first, (void)count, (void)elements;
    return dnn_fail(error, "internal error: a photo was read before it was decoded");
}

/* Cameras append what they like to a photo, so a file that is named like one is just one. */
static bool read_photo(dnn_item_file *file, dnn_item *item, dnn_error *error)
{
    const dnn_source *source = file->cursor.source;
    item->kind = DNN_ITEM_PHOTO;
    if (!dnn_photo_open(&item->photo, &file->cursor, error))
        return false;
    file->is_spent = !source->is_pipe && dnn_has_extension(source->name, ".png .jpg .jpeg");
    file->photo_width = item->photo.width;
    file->photo_height = item->photo.height;
    file->attachments = item->photo.attachments;
    dnn_turn turn = dnn_photo_turn(&item->photo);
    item->shape = (dnn_shape){4, {1, turn.height, turn.width, item->photo.channels}};
    dnn_data data = {DNN_UINT8, (size_t)dnn_shape_count(&item->shape), .read = refuse_undecoded};
    item->data = dnn_heap_copy(&item->heap, &data, 1, sizeof data, error);
    return item->data != NULL;
}

/* `cause` is why it is no text, if it started like that. Only a model's inputs may be raw. */
static bool refuse_format(const dnn_item_rules *rules, const char *cause, dnn_error *error)
{
    return dnn_fail(error,
                    "not an npy array, an npz or CSV file, an ONNX tensor, or a " DNN_PHOTO_FORMATS
                    " image%s%s%s%s",
                    cause ? " (as text: " : "", cause ? cause : "", cause ? ")" : "",
                    rules->taker_count > 0 ? "; samples without headers need `input_format`" : "");
}

/* Raw samples may start with bytes that look like text. */
static bool read_table(dnn_source *source, const dnn_item_rules *rules, dnn_item *item,
                       dnn_error *error)
{
    dnn_heap work = {0};
    char *text = dnn_text_read(source, &work, error);
    bool ok = text && dnn_csv_read(text, item, error);
    dnn_heap_release(&work);
    if (text || error->code != DNN_ERROR_OTHER || dnn_has_extension(source->name, ".csv .tsv .txt"))
        return ok;
    dnn_error cause = *error;
    return refuse_format(rules, cause.message, error);
}

/* The formats that take up their whole file. */
static bool read_whole_file(dnn_item_file *file, const dnn_item_rules *rules, const head *start,
                            dnn_item *item, dnn_error *error)
{
    dnn_source *source = file->cursor.source;
    if (start->count >= 4 && memcmp(start->bytes, "PK\3\4", 4) == 0) {
        file->archive = dnn_npz_open(source, file->array, rules, error);
        return file->archive && read_archived(file, item, error);
    }
    file->is_spent = true;
    if (rules->other_format.probe(start->bytes, start->count))
        return dnn_source_spool(source, error) &&
               (item->source = dnn_source_duplicate(source, error)) &&
               rules->other_format.read(item->source, item, error);
    if (!dnn_refuse_lfs_pointer(start->bytes, start->count, error))
        return false;
    if (dnn_text_probe(start->bytes, start->count) &&
        !dnn_has_extension(source->name, DNN_BINARY_EXTENSIONS))
        return read_table(source, rules, item, error);
    return refuse_format(rules, NULL, error);
}

static bool read_item(dnn_item_file *file, const dnn_item_rules *rules, const head *start,
                      dnn_item *item, dnn_error *error)
{
    file->photo_width = 0;
    if (dnn_npy_probe(start->bytes, start->count))
        return read_npy(&file->cursor, item, error);
    if (dnn_photo_probe(start->bytes, start->count))
        return read_photo(file, item, error);
    if (file->item_count == 0)
        return read_whole_file(file, rules, start, item, error);
    return dnn_fail(error,
                    "what follows the array or image that ends at byte %" PRIu64
                    " is no npy array and no image",
                    file->cursor.offset);
}

/* Moves past all bytes, or only past the zeros and blanks with which encoders pad a frame. */
static bool skip_bytes(dnn_source_cursor *cursor, bool only_padding, dnn_error *error)
{
    for (;;) {
        uint8_t bytes[DNN_SOURCE_ARRIVED_BYTES];
        size_t count;
        if (!dnn_source_peek_arrived(cursor->source, cursor->offset, bytes, &count, error))
            return false;
        size_t skipped = only_padding ? 0 : count;
        while (skipped < count && (bytes[skipped] == 0 || isspace(bytes[skipped])))
            skipped++;
        cursor->offset += skipped;
        if (count == 0 || skipped < count)
            return true;
    }
}

static bool look_ahead(dnn_item_file *file, size_t count, head *start, dnn_error *error)
{
    start->count = count;
    return (file->photo_width == 0 || skip_bytes(&file->cursor, true, error)) &&
           dnn_source_peek(file->cursor.source, file->cursor.offset, start->bytes, &start->count,
                           error);
}

/* A lone photo may end in its camera's own data, such as a film. Later in a stream, that is damage.
 */
static bool skip_trailer(dnn_item_file *file, head *start, dnn_error *error)
{
    if (file->item_count != 1 || file->photo_width == 0 || start->count == 0 ||
        dnn_npy_probe(start->bytes, start->count) || dnn_photo_probe(start->bytes, start->count))
        return true;
    dnn_note(error, "%s: skipped what follows its image at byte %" PRIu64 ", which is no image",
             file->cursor.source->name, file->cursor.offset);
    start->count = 0;
    return skip_bytes(&file->cursor, false, error);
}

/* Finds whether there is another item, and how it starts. A raw sample may be a single byte. */
static bool find_item(dnn_item_file *file, const dnn_item_rules *rules, head *start,
                      dnn_error *error)
{
    size_t count = rules->format == DNN_INPUT_AUTO ? sizeof start->bytes : 1;
    return look_ahead(file, count, start, error) && skip_trailer(file, start, error) &&
           (start->count > 0 || file->item_count > 0 || dnn_fail(error, "is empty"));
}

static bool read_next(dnn_item_file *file, const dnn_item_rules *rules, const dnn_item_taker *taker,
                      dnn_item **result, dnn_error *error)
{
    const char *name = file->cursor.source->name;
    head start;
    if (!file->archive && !find_item(file, rules, &start, error))
        return dnn_fail_at(error, "%s", name);
    if (!file->archive && start.count == 0)
        return true;
    dnn_item *item = *result = dnn_alloc(1, sizeof *item, error);
    if (!item || !(item->name = dnn_heap_printf(&item->heap, error, "%s", name)))
        return false;
    item->index = file->item_count;
    bool ok;
    if (file->archive)
        ok = read_archived(file, item, error);
    else if (rules->format != DNN_INPUT_AUTO)
        ok = read_raw(&file->cursor, taker, item, error);
    else
        ok = read_item(file, rules, &start, item, error);
    return ok ? !item->header.is_fortran_order || dnn_item_spool(item, error)
              : dnn_item_blame(item, error);
}

/* An edited photo may still list attachments that it has lost. A frame of its own size is none. */
static bool is_attachment(const dnn_item *item, const dnn_item_file *before)
{
    return item && item->kind == DNN_ITEM_PHOTO && before->attachments > 0 &&
           (item->photo.width != before->photo_width || item->photo.height != before->photo_height);
}

static bool skip_attachment(dnn_item *item, dnn_error *error)
{
    dnn_note(error,
             "%s: skipped a preview or gain map of %dx%d that belongs to the photo before it",
             item->name, item->photo.width, item->photo.height);
    for (int y = 0; y < item->photo.height; y++) {
        if (!dnn_photo_next_row(&item->photo, error))
            return dnn_item_blame(item, error);
    }
    return true;
}

bool dnn_item_file_next(dnn_item_file *file, const dnn_item_rules *rules,
                        const dnn_item_taker *taker, dnn_item **item, dnn_error *error)
{
    for (*item = NULL; !file->is_spent;) {
        dnn_item_file before = *file;
        bool ok = read_next(file, rules, taker, item, error);
        if (ok && !is_attachment(*item, &before)) {
            file->item_count += *item != NULL;
            return true;
        }
        ok = ok && skip_attachment(*item, error);
        dnn_item_free(*item);
        *item = NULL;
        if (!ok)
            return false;
        before.cursor = file->cursor;
        before.attachments--;
        *file = before;
    }
    return true;
}

bool dnn_item_file_has_more(const dnn_item_file *file)
{
    return !dnn_item_file_has_ended(file) &&
           (file->archive || (!file->cursor.source->is_pipe && file->photo_width == 0));
}

bool dnn_item_file_has_ended(const dnn_item_file *file)
{
    const dnn_source_cursor *cursor = &file->cursor;
    return !cursor->source || file->is_spent || cursor->offset >= cursor->source->size;
}

void dnn_item_file_close(dnn_item_file *file)
{
    dnn_npz_close(file->archive);
    dnn_source_close(file->cursor.source);
    *file = (dnn_item_file){0};
}
