/* What Ultralytics' exporter says of a model: its task and its classes. */
#ifndef DNN_IMPORT_ULTRALYTICS_H
#define DNN_IMPORT_ULTRALYTICS_H

#include "import/import.h"

/* Reads the settings from an ONNX model's properties. Most models have none. */
bool dnn_ultralytics_read_properties(dnn_import *import, dnn_error *error);

/* Reads them from one dictionary, in JSON or as Python prints it, as TFLite files have them. They
 * become the properties that an ONNX export has. */
bool dnn_ultralytics_read_dictionary(dnn_import *import, const char *text, dnn_error *error);

#endif
