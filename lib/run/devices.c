/* The list of OpenCL devices. */
#include "backends/opencl/opencl.h"
#include "report/table.h"

bool dnn_device_report(dnn_output *output, dnn_error *error)
{
    dnn_cl_device_facts devices[DNN_CL_MAX_DEVICES];
    int count;
    if (!dnn_opencl_devices(devices, &count, error))
        return false;
    dnn_table table = {0};
    for (int i = 0; i < count; i++) {
        const dnn_cl_device_facts *device = &devices[i];
        dnn_report_row row = {0};
        dnn_row_count(&row, "device", i);
        dnn_row_text(&row, "type", device->type);
        dnn_row_count(&row, "compute_units", device->compute_units);
        dnn_row_count(&row, "memory_bytes", (int64_t)device->memory_bytes);
        dnn_row_count(&row, "largest_buffer_bytes", (int64_t)device->largest_buffer_bytes);
        dnn_row_text(&row, "driver", device->driver);
        dnn_row_text(&row, "name", device->name);
        dnn_table_add(&table, dnn_row_finish(&row));
    }
    bool ok = dnn_table_write(&table, false, output, error);
    dnn_table_release(&table);
    return ok;
}
