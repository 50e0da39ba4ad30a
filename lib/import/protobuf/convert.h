/* From protobuf's text format to the messages that its binary format gives. */
#ifndef DNN_IMPORT_PROTOBUF_CONVERT_H
#define DNN_IMPORT_PROTOBUF_CONVERT_H

#include <protobuf-c/protobuf-c.h>

#include "import/protobuf/text.h"

/* The message lives in `heap` and borrows the tree's strings. A field that the schema lacks is
 * refused unless it is among the space-separated `ignored`; an enumerator that it lacks gives 0. */
void *dnn_protobuf_from_text(const dnn_text_field *tree,
                             const ProtobufCMessageDescriptor *descriptor, const char *ignored,
                             dnn_heap *heap, dnn_error *error);

#endif
