/* libFuzzer's entry point. DNN_FUZZ_TARGET names the target. */
#include <stdlib.h>

#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_try(fuzz_target_named(getenv("DNN_FUZZ_TARGET")), (fuzz_bytes){data, size});
    return 0;
}
