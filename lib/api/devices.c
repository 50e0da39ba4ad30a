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
        dnn_table_add(&table, json_pack("{sisssisIsIssss}", "device", i, "type", device->type,
                                        "compute_units", device->compute_units, "memory_bytes",
                                        (json_int_t)device->memory_bytes, "largest_buffer_bytes",
                                        (json_int_t)device->largest_buffer_bytes, "driver",
                                        device->driver, "name", device->name));
    }
    bool ok = dnn_table_write(&table, false, output, error);
    dnn_table_release(&table);
    return ok;
}
