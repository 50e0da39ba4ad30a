dnn-fpga(7)

# NAME

dnn-fpga - find ranges and fixed-point formats for an FPGA design

# DESCRIPTION

This guide goes from a trained float model to a fixed-point format for every
layer, and then to the files that a test bench reads. It needs 30 to 100 typical
inputs, without labels.

The commands run in a copy of the source's testdata/fashion, which has a small
classifier and a folder of photos. Put your own model and inputs in their place;
the inputs may also be npy arrays. *dnn-tools*(7) defines the terms used here.

# 1. FOLD THE MODEL

Folding merges batch norms into the convolutions before them, so that the ranges
are those of the layers that the hardware will compute. Also say here how photos are
normalized, which the model then remembers. This one was trained on pixel / 255.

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

*clipped* is the share of the values that the format cannot hold; clipping a few in a
thousand usually costs less accuracy than giving up a fractional bit. *acc_bits* is the
width of an accumulator that no input can overflow. ranges.svg draws each range over its format.

# 3. CHOOSE THE FORMATS

Give the widths of your multipliers, and the way that your design rounds: *up* if
it adds a half before shifting, and *floor* if it only shifts, which is less
accurate.

```
design='--scheme qformat --weight-bits 8 --activation-bits 8 --rounding up'
dnn-quantize net.onnx samples/ $design --write-formats formats.txt -o fixed.onnx
cat formats.txt
```

The table has the fractional bits of each layer's weights (frac_w), input (frac_din) and
output (frac_dout). The
layer shifts its sums right by frac_w + frac_din - frac_dout.

The last lines of *dnn-quantize* compare fixed.onnx with the float model. If the result is
poor, a warning names the layers at fault and what would help; see *dnn-quantize*(1).

*dnn-quantize* tunes the weights to make up for their rounding, and may rescale the channels
between layers. So take your design's weights and formats from fixed.onnx, as step 6 does, and
not from the original model.

# 4. KEEP WHAT THE DESIGN DICTATES

If your design fixes some formats, write those in a table, and *dnn-quantize* chooses the rest.
Here layer 1, the first with weights, gets an input with 6 fractional bits and a result that
is 12 bits wide:

```
cat > wanted.txt << END
layer  frac_din  bits_dout
1      6         12
END
dnn-quantize net.onnx samples/ $design --formats wanted.txt \\
    --write-formats formats.txt -o fixed.onnx
```

If the formats do not fit together, the table is refused, and the message gives the line and
the fix. A note says if a format clips many values.

# 5. CHECK EACH LAYER

```
dnn-profile fixed.onnx samples/ --against net.onnx
```

*own_sqnr* measures the error that each layer itself adds, in dB; higher is better. The column
*mark* points out the worst layers. A layer with many *saturated* values needs fewer fractional bits; any
other poor layer needs more bits. *acc_seen* is the accumulator width that these
samples needed, which other inputs can exceed.

# 6. EXPORT, AND COMPARE THE SIMULATION

```
dnn-emit fixed.onnx samples/sneaker.png --format rtl -o memories
dnn-run fixed.onnx samples/sneaker.png --raw --dump golden -o /dev/null
```

The folder memories has each layer's weights, biases and shifts for $readmemh. Its .golden.hex
files have the values that each layer must give for this photo, so your test bench can compare
its results with them word by word. *dnn-rtl*(7) describes the files and the arithmetic, and
points to an example test bench.

The folder golden has the same values as npy arrays, for *dnn-diff*(1). It says which element
is the first that is wrong, and how large the errors are. Have the simulation write a layer's
result as plain bytes, in the order of the .golden.hex file, and run:

	dnn-diff result.bin golden --layer _NAME_ --type int8

The layer's _NAME_ and its type are those of its tensor in memories/manifest.json. If the model
takes signals and not images, give *--layout nchw* to both *dnn-emit* and *dnn-diff*; otherwise
the two order a signal's axes differently.

# SEE ALSO

*dnn-profile*(1), *dnn-quantize*(1), *dnn-fixed-point*(7), *dnn-rtl*(7). For the
PipeCNN design, see *dnn-pipecnn*(7).
