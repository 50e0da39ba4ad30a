/* Tables of numbers in text, as spreadsheets, NumPy and pandas write them. */
#ifndef DNN_IO_CSV_H
#define DNN_IO_CSV_H

#include "io/item.h"

/* Makes the item a table. Titles and a header above the numbers are skipped, and so is a first
 * column that the header leaves unnamed. Cuts up the text. */
bool dnn_csv_read(char *text, dnn_item *item, dnn_error *error);

#endif
