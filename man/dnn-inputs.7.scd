dnn-inputs(7)

# NAME

dnn-inputs - the arrays, images, frames and labels that the tools read

# DESCRIPTION

The tools that run a model take its inputs as _INPUT_ operands. Each is a file, a folder, or
*-* for standard input:

```
dnn-run net.onnx cat.jpg photos/ frames.npy -o out.npy
```

This page says how they become the model's samples, and which files of class names
*--labels* takes. A file's format is recognised by its content.

[[ *Kind*
:[ *Formats*
|  Arrays
:  npy, npz, ONNX's TensorProto, and CSV of numbers
|  Images
:  PNG, JPEG, binary PPM and PGM, uncompressed BMP, and still WebP
|  Samples without headers
:  See RAW SAMPLES

Arrays reach the model as they are. Images are fitted to the input and normalized
by the model options of *dnn-tools*(7). A build without minizip, libwebp or
libyaml refuses npz, WebP or YAML files, and says which library it lacks.

# FOLDERS

A folder stands for the npy arrays, ONNX tensors and images in it, sorted by the bytes of
their names. If it has none, it stands for those of its subfolders, by the same rule; that
suits a data set with a folder for each class. npz and CSV files are used only if nothing
else is found, since those that lie beside images usually hold labels. Hidden files are
ignored, and anything else is skipped with a note.

# MODELS WITH SEVERAL INPUTS

The arrays and images are dealt out to the model's inputs in turn: the first to the first
input, the second to the second, and so on.

There is one exception. If you give as many operands as the model has inputs, and they are
folders or streams of frames, each operand feeds one input:

```
dnn-run stereo.onnx left/ right/ -o depth.npy
```

The folders' files are paired in sorted order. The folders must have the same number of
files, and a name that occurs in both must be at the same position. npy files as operands
are not paired in this way, because one of them may hold the arrays of all the inputs in turn.

# ARRAYS

One array can hold many samples, in two ways. They may lie along the model's batch axis,
the first; they then run one at a time, provided that no operator mixes them. Or the array
may have one more axis in front of the input's shape. That works for any model, even one
whose first axis is time. The samples' results are joined along the output's leading axis. A file or a pipe may hold several npy
arrays, one after another.

An integer input, as in a quantized TFLite model, takes arrays of its own type. A
float input takes floats of any width.

An array of uint8 is treated as images, and so resized and normalized, unless the model's
input is itself uint8. Its shape must be N,H,W,C or H,W,C with 1 or 3 channels, or N,H,W,
or just H,W at the input's own size. For an input of three channels, 3,H,W is refused,
since it could be one image or three. A last axis of 2 or 4 is refused too, since it could
be channels with transparency.

## npz

If the file has an array named after each of the model's inputs, those are used and the
others are left out. Otherwise all arrays are used, in the order in which they are stored.
To choose one, write an operand like *mnist.npz:x_test*. Each array is unpacked under *TMPDIR* when its
turn comes.

## CSV

Each row is one sample, or fills the last axes of one. A table with a single column is read
as a series of elements; if the input's last axis is open, it takes that length. Columns are
matched by position, and not by name. The values are not normalized, even for a model that
takes images. An integer input takes whole numbers within its type.

Commas, semicolons, tabs, bars or blanks separate the numbers. Titles, a header of
words, empty rows and # comments are skipped, and so is a first column that the
header leaves unnamed, as pandas writes it. Decimal commas are understood. A
missing value is refused, and so is a number like 1,234 if nothing else in the file shows
whether the comma marks decimals or thousands. An empty row within a single column gets a note, as it may be a
missing value. A table is read whole, also from a pipe, and may be up to 64 MiB.

# IMAGES

Pixels keep their values: no gamma or colour profile is applied. 16-bit images keep their
precision, and are divided by 257 so that white is 255. The EXIF orientation
of a JPEG, PNG or WebP is applied. Transparency is dropped with a note, unless
*--background* is given. Colour becomes grey as 0.299 R + 0.587 G + 0.114 B.

A JPEG with an odd header or with padding is read, and so is a baseline one that
lacks only its end marker. One whose pixels are missing or corrupt is refused.

If the model's input is an integer tensor, the pixels 0 to 255 are spread over the range of
its type, with a note. With *--mean* or *--std*, the pixels are normalized instead, and then
quantized with the input's scale and zero point.

## Size and place

With *--resize stretch*, the image fills the input, whatever its proportions. A *letterbox*
fits the whole image inside the input and fills the rest with grey bars. A *crop* covers the
input and cuts off the excess. In those two, one side of the image is scaled to the input's
size, and the other by the same factor, rounded down. The image is centred; if the bars or
the excess come to an odd number of pixels, the extra one is at the right or the bottom.

With *--crop-fraction* _F_, the image is fitted to the input's size divided by _F_
and rounded down, as in timm. If the excess is odd, the crop's offset, which is half of it, is
rounded to even, as in torchvision.

An export of Ultralytics is treated as by its own predictor, unless options say
otherwise. A detector gets a letterbox with bars of grey 114, and the image's size is
rounded to the nearest pixel.
RT-DETR is stretched, and a classifier gets a crop with antialiasing.

If the model leaves its height and width open, they become the size in Ultralytics' metadata, or else that of
the first image. Later images are resized to it, and a note names the first that
differs. *--shape* chooses another size.

## Resampling

Resampling is bilinear, in floats, and its result is not rounded. When a side goes from
_m_ pixels to _n_, the new pixel _i_ lies at (_i_ + 0.5) _m_ / _n_ - 0.5 in the image, and is
a blend of the two pixels around that place. This is OpenCV's
INTER\_LINEAR. Darknet models align the corners instead, with pixel _i_ at _i_
(_m_ - 1) / (_n_ - 1).

With *--antialias*, a side that shrinks takes a weighted mean, with a triangular filter that
reaches _m_ / _n_ pixels each way from that place. This is Pillow's BILINEAR.
There is no bicubic filter.

Those libraries round their results to bytes, so they differ from ours by up to 1 in 255.

## Memory

An image is decoded a row at a time, and only the rows and columns that resampling
needs are kept. That is never more than the image has, nor more than twice the
input's height and width.

A progressive JPEG, an interlaced PNG and a WebP image must be decoded whole, at 3
to 7 bytes a pixel for 8-bit colour. If such a photo takes a run past *--max-rss*,
the message names it.

# FRAMES

To run on a video, send its frames down a pipe as images, one after another, in any of the
formats above. Each is answered
as soon as its last byte has come, and memory does not grow with their number.

```
ffmpeg -i street.mp4 -f image2pipe -c:v ppm - | dnn-run net.onnx > out.npy
```

A file may hold several frames too, unless its name ends in .jpg, .jpeg or .png. Only the
first image of those is read, because cameras append previews and videos to them. On a pipe, the previews that a JPEG lists are
skipped with a note, and so is a trailer after the first image. Zeros and blanks
between frames are ignored. A damaged frame ends the run with status 2 and the
frame's number.

# RAW SAMPLES

With *--input-format*, every file is read as a series of samples without headers, and a
folder stands for all its files. The input's shape must be known, from the model or
from *--shape*.

*tensor*
	Each sample has the input's own type and shape, little-endian.

*rgb*, *grey*
	Each sample is an image at the input's size, row by row, with three bytes or one for
	each pixel. It is normalized like any other image.

*raw*
	This means rgb if the input takes images, and otherwise tensor. An input is taken to
	be an image if it has four axes and three channels. One channel is enough if the model
	has a *--std* or another option for images. A note says when rgb is only a guess.

```
ffmpeg -i street.mp4 -s 224x224 -f rawvideo -pix_fmt rgb24 - |
    dnn-run net.onnx --input-format raw > out.npy
```

# LABELS

*--labels* takes any of these, in UTF-8, UTF-16 or Windows-1252.

*A list*
	One name a line. Blank lines and # comments are skipped. If most names are single
	characters, as for a model that reads text, a line with just one space is the space
	character and is not skipped.

*A table*
	Commas, semicolons, tabs or bars separate its columns. The header tells which
	column has the names (name, label, class or category) and which has the class numbers
	(id, index, label, class or target). A column with another heading also serves as the
	numbers if it counts from 0. A table of two columns needs no header, or may have any,
	if one column counts from 0 or 1. A single column may have a header if the file's name
	ends in .csv or .tsv.

*JSON or YAML*
	A list of names or of records with an id and a name, or a dictionary from
	numbers to names or the reverse. It may stand under a key such as names,
	id2label or categories, as in a data set's YAML, a config.json of Hugging
	Face, or COCO's annotations.

Classes that have numbers are sorted by them, and then renumbered from 0. Gaps in the numbers
are closed, with a note, which is what a model trained on COCO's 80 classes needs. If your
model keeps the gaps, give a list that has a line for every number.

# SEE ALSO

*dnn-tools*(7), *dnn-run*(1), *dnn-formats*(5)
