#include "lower/dialects/dialects.h"

#include "graph/metadata.h"

extern const dnn_dialect dnn_pipecnn_dialect, dnn_tflite_dialect;

static const dnn_dialect *const DIALECTS[] = {&dnn_pipecnn_dialect, &dnn_tflite_dialect};

bool dnn_choose_dialects(dnn_lowering *self)
{
    dnn_rounding stored;
    const dnn_dialect **chosen =
        dnn_heap_alloc(&self->work, DNN_COUNT(DIALECTS) + 1, sizeof(dnn_dialect *), self->error);
    if (!chosen || !dnn_metadata_rounding(self->graph, &stored, self->error))
        return false;
    self->dialects = chosen;
    for (int i = 0; i < DNN_COUNT(DIALECTS); i++) {
        if (DIALECTS[i]->applies(self, stored))
            *chosen++ = DIALECTS[i];
    }
    /* Where TFLite has no rule of its own, it rounds halves away from zero. */
    self->rounding = stored == DNN_ROUND_TWICE ? DNN_ROUND_AWAY : stored;
    return true;
}
