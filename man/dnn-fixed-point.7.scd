dnn-fixed-point(7)

# NAME

dnn-fixed-point - the integer arithmetic of dnn-tools

# FORMATS

An integer q means (q - zero_point) \* scale. In the schemes shift and qformat
the zero point is 0 and the scale is 2^-frac_bits.

A quantized model is ONNX QDQ. Every QuantizeLinear is one rounding, and running
in integers never adds or removes one. The tensor _T_ is rounded from
_T_/unrounded through the integers _T_/quantized.

# A LAYER

A convolution sums the products of its inputs and weights, less their zero
points, and adds an integer bias in the same units. The sum is exact: it has 32
bits where that is proven enough, and 64 otherwise. A bias too wide for int32 is
stored as two tensors, high \* 2^24 + low.

```
product = sum * multiplier
result  = clamp(round(product / 2^shift) + zero_point, low, high)
```

Each channel has its own multiplier and shift; for powers of two the multiplier
is 1. ReLU and Clip set the limits. Leaky ReLU and PReLU give negative sums a
second multiplier and shift, so they cost no extra rounding; *dnn-quantize*(1)
rounds their slopes to as many bits as an activation has, and at least 8: 0.1
becomes 13/128. The affine scheme keeps them as they are up to 8 bits.

Sums of tensors, means and linear resizing also round once. Other activations
are tables.

# AGREEMENT WITH OTHER RUNTIMES

ONNX Runtime, with its graph optimisations off, runs a QDQ model in floats. With
powers of two and rounding to even, that gives our integers bit for bit as long
as a layer's sums stay below 2^24, as they do in most 8-bit layers. Beyond that,
its floats round and our sums do not.

# SEE ALSO

*dnn-quantize*(1), *dnn-profile*(1), *dnn-formats*(5)
