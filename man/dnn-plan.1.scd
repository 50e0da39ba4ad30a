dnn-plan(1)

# NAME

dnn-plan - plan a model's memory

# SYNOPSIS

*dnn-plan* [_OPTION_]... [_MODEL_]

# DESCRIPTION

Decides when each layer runs and where each row of each tensor lives, in one
block of memory: the arena. Concatenations, slices and reshapes are views where
the layout allows, and element-wise layers work in place. An independent checker
proves every plan. No weights are needed.

With *-o*, writes the model with its plan, and the report goes to standard error.

The figures depend on the model and the options alone, never on the machine.

*arena_bytes*
	Inputs, outputs and all activations.

*scratch_bytes*
	All other working memory of one thread, weights aside.

*lower_bound_bytes*
	The most that is alive at once under this schedule.

*unshared_bytes*
	The arena if nothing were reused.

*weight_bytes*, *macs*, *tensors*
	The weights, the multiplications of one pass, and the tensors in the arena.

# OPTIONS

*--whole-layers*
	One step per layer.

*--no-reuse*
	Give every tensor a place of its own.

*--json*
	Report as JSON.

The common and model options are in *dnn-tools*(7).

# SEE ALSO

*dnn-tools*(7), *dnn-run*(1), *dnn-formats*(5)
