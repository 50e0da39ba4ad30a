/* The true objects of each photo, from YOLO's label files or from COCO's JSON. */
#ifndef DNN_DECODE_TRUTH_OBJECTS_H
#define DNN_DECODE_TRUTH_OBJECTS_H

#include "decode/truth/truth.h"

typedef struct dnn_object {
    dnn_finding box; /* in the photo's pixels */
    bool is_crowd;   /* many objects in one box: what is found there is neither right nor wrong */
} dnn_object;

typedef struct dnn_objects {
    dnn_object *items;
    size_t count;
    int64_t photo_id; /* orders boxes of equal score in different photos */
    bool is_missing;  /* the photo has no label file */
} dnn_objects;

static inline bool dnn_objects_add(dnn_objects *objects, dnn_object object, dnn_heap *heap,
                                   dnn_error *error)
{
    objects->items = dnn_heap_extend(heap, objects->items, objects->count, sizeof object, error);
    if (objects->items)
        objects->items[objects->count++] = object;
    return objects->items != NULL;
}

/* The answer tells what the numbers after a box mean. */
bool dnn_read_yolo_labels(const dnn_truth *truth, const dnn_answer *answer,
                          const dnn_sample *sample, dnn_heap *heap, dnn_objects *objects);

typedef struct dnn_coco dnn_coco;

/* It lives in the truth's heap. */
dnn_coco *dnn_read_coco(dnn_truth *truth);

bool dnn_coco_objects(const dnn_coco *coco, const dnn_sample *sample, dnn_heap *heap,
                      dnn_objects *objects);

#endif
