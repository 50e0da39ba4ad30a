/* What is left in floats in a program for a small core, and what that costs. */
#ifndef DNN_EXPORT_FLOATS_H
#define DNN_EXPORT_FLOATS_H

#include "program/program.h"

/* Refuses, by name, a layer or a port that needs floats. */
bool dnn_check_integers_only(const dnn_program *program, dnn_error *error);

void dnn_note_float_layers(const dnn_program *program, const dnn_error *error);

#endif
