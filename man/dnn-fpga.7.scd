dnn-fpga(7)

# NAME

dnn-fpga - find ranges and fixed-point formats for an FPGA design

# DESCRIPTION

This guide goes from a trained float model to a fixed-point format for every
layer, and then to the files that a test bench reads. It needs 30 to 100 typical
inputs, without labels.

The commands run in a copy of the source's testdata/fashion, which has a small
classifier and a folder of photos. Put your own model and inputs in their place.

# 1. FOLD THE MODEL

Folding merges batch norms into the convolutions before them, so that the ranges
are those of the layers that the hardware will compute. Say here how photos become
inputs; the model remembers it.

```
dnn-fold model.onnx --std 255 -o net.onnx
```

# 2. LOOK AT THE RANGES

```
dnn-profile net.onnx samples/ --scheme qformat --plot ranges.svg
```

Each weight, bias and activation gets a row with its range and the format that
suits it. The scheme qformat is what most hardware has: a signed integer q stands
for q / 2^_frac_bits_, with one format for a whole tensor. With 8 bits and 5
fractional bits that is Q2.5, or ap_fixed<8,3>, and it holds -4 to 3.97.

*clipped* is the share of the values that the format cannot hold; a few in a
thousand usually cost less than a coarser step would. *acc_bits* is the accumulator
width that no input can overflow. ranges.svg draws each range over its format.

# 3. CHOOSE THE FORMATS

Give the widths of your multipliers, and the way that your design rounds: *up* if
it adds a half before shifting, and *floor* if it only shifts, which is less
accurate.

```
design='--scheme qformat --weight-bits 8 --activation-bits 8 --rounding up'
dnn-quantize net.onnx samples/ $design --write-formats formats.txt -o fixed.onnx
cat formats.txt
```

The table has the fractional bits of each layer's weights, input and output. The
layer shifts its sums right by frac_w + frac_din - frac_dout.

The closing lines compare fixed.onnx with the float model on samples that tuning
has not seen. If the result is poor, a warning names the layers at fault and what
would help; see *dnn-quantize*(1). Tuning changes the weights, and may rescale the
channels between layers. So take weights and formats from this step, as step 6
does, and not from the original model.

# 4. KEEP WHAT THE DESIGN DICTATES

A table may fix some formats and leave the rest open. Here the input port has 6
fractional bits, and the first layer gets a result of 12 bits:

```
cat > wanted.txt << END
layer  frac_din  bits_dout
1      6         12
END
dnn-quantize net.onnx samples/ $design --formats wanted.txt \\
    --write-formats formats.txt -o fixed.onnx
```

A table whose formats do not fit together is refused, with the line and the fix.

# 5. CHECK EACH LAYER

```
dnn-profile fixed.onnx samples/ --against net.onnx
```

*own_sqnr* is each layer's own signal-to-noise ratio in dB, and *mark* points to
the worst. A layer with many *saturated* values needs fewer fractional bits; any
other poor layer needs more bits. *acc_seen* is the accumulator width that these
samples needed, which other inputs can exceed.

# 6. EXPORT, AND COMPARE THE SIMULATION

```
dnn-emit fixed.onnx samples/sneaker.png --format rtl -o memories
dnn-run fixed.onnx samples/sneaker.png --raw --dump golden -o /dev/null
```

The folder memories has each layer's weights, biases and shifts for $readmemh, and
the values that it must give for this photo; *dnn-rtl*(7) describes the files and
the arithmetic. The folder golden has the same values as npy arrays. When the
simulation gives something else, *dnn-diff*(1) finds the first layer and element
that differ.

# SEE ALSO

*dnn-profile*(1), *dnn-quantize*(1), *dnn-fixed-point*(7), *dnn-rtl*(7). For the
PipeCNN design, see *dnn-pipecnn*(7).
