#include "run/prefetch.h"

#include <stdio.h>
#include <string.h>

#include "base/interrupts.h"
#include "base/text.h"

static void hold_note(void *context, const char *note)
{
    dnn_prefetch *self = context;
    size_t used = strlen(self->notes);
    snprintf(self->notes + used, sizeof self->notes - used, "%s\n", note);
}

static void *decode_next(void *context)
{
    dnn_prefetch *self = context;
    self->ok = dnn_feed_read_ahead(self->feed, &self->error);
    return NULL;
}

void dnn_prefetch_start(dnn_prefetch *self, dnn_feed *feed)
{
    if (!dnn_inputs_reach_plain_file(feed->inputs))
        return;
    *self = (dnn_prefetch){feed, .error = {.on_note = hold_note, .context = self}};
    if (dnn_thread_start(&self->thread, decode_next, self) != 0)
        self->feed = NULL; /* the file is then decoded in its turn */
}

bool dnn_prefetch_finish(dnn_prefetch *self, bool ok, dnn_error *error)
{
    if (!self->feed)
        return ok;
    pthread_join(self->thread, NULL);
    self->feed = NULL;
    char *rest = self->notes;
    for (const char *note; ok && (note = dnn_text_next(&rest, '\n')) && *note;)
        dnn_note(error, "%s", note);
    return ok && (self->ok || dnn_fail_like(error, &self->error));
}
