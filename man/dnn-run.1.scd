dnn-run(1)

# NAME

dnn-run - run a model on arrays or images

# SYNOPSIS

*dnn-run* [_OPTION_]... [_MODEL_] [_INPUT_]...

# DESCRIPTION

For each input array or image, writes one npy array per model output, in the
model's order, with samples along the leading axis.

It allocates exactly the planned arena, and nothing per pass. A stored plan is
used unless plan options are given; one that no longer fits the model is made
again, with a note.

Integer results are the same on every backend, plan and thread count. Float
results are repeatable and do not depend on the thread count.

# OPTIONS

*--backend* cpu|reference
	The tuned kernels (the default), or slow ones that read like the definitions.

*--threads* _N_
	The default is the CPUs allowed.

*--names* _FILE_
	Write each sample's source, one a line, for *dnn-decode*(1).

*--repeat* _N_
	Run each sample _N_ times, for timing.

*--no-fold*
	Run the model's layers as they are.

*--stats* _FILE_
	Write JSON with *arena_bytes* and *scratch_bytes* as allocated,
	*peak_rss_bytes* (VmHWM), *weight_mode*, *load_ms*, *latency_ms* (*min*,
	*median* and *max*, from input tensor to output tensor), *backend*, *isa*,
	*threads* and *host_fallbacks*.

The plan options are in *dnn-plan*(1), the common and model options in
*dnn-tools*(7).

# EXAMPLES

```
dnn-run net.onnx photos/ | dnn-decode net.onnx --top 1
dnn-run net.onnx input.npy --repeat 20 --stats stats.json -o /dev/null
```

# SEE ALSO

*dnn-tools*(7), *dnn-plan*(1), *dnn-decode*(1), *dnn-diff*(1)
