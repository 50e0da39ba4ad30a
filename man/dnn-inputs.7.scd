dnn-inputs(7)

# NAME

dnn-inputs - the arrays, images, frames and labels that the tools read

# DESCRIPTION

An _INPUT_ is a file, a folder, or *-* for standard input. A file's format is
recognised by its content.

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
libyaml refuses npz, WebP or YAML files by name.

# FOLDERS

A folder gives its npy arrays, tensors and images, in the order of their names'
bytes. If it has none of its own, it gives those of its subfolders by the same
rule, which suits a data set with a folder for each class. npz and CSV files count
only where nothing else is found, since beside images they are mostly labels.
Hidden files are ignored, and anything else is skipped with a note.

# MODELS WITH SEVERAL INPUTS

The arrays and images go to the model's inputs in turn, in the model's order.

Where there are as many operands as inputs, and they are folders or frames, each
operand serves one input:

```
dnn-run stereo.onnx left/ right/ -o depth.npy
```

Folders are paired in their order. They must have the same number of files, and
two files of the same name must be at the same place. Files of npy arrays are not
paired, because each may hold the arrays of all the inputs in turn.

# ARRAYS

An array's leading axis may hold many samples, which run one at a time where every
operator treats that axis independently. For any model, such as one whose first axis
is time, an array with one more axis in front holds many samples too. Their results
are joined along the output's leading axis. A file or a pipe may hold several npy
arrays, one after another.

An integer input, as in a quantized TFLite model, takes arrays of its own type. A
float input takes floats of any width.

For any input but a uint8 one, an array of uint8 counts as images if its shape is
N,H,W,C or H,W,C with 1 or 3 channels, N,H,W, or the input's own H,W. 3,H,W is
refused for an input of three channels, as it may be one image or three. So is a
last axis of 2 or 4, which may be channels with transparency.

## npz

Arrays that have the names of all the model's inputs go to those inputs, and the
others are left out. Otherwise all are taken, as they are stored. An operand like
*mnist.npz:x_test* takes just one. Each array is unpacked under *TMPDIR* when its
turn comes.

## CSV

A row is a sample, or the last axes of one; a single column is a run of elements,
and gives an open last axis its length. Columns count by their place, and the values are not normalized, even for a model
that takes images. An integer input takes whole numbers within its type.

Commas, semicolons, tabs, bars or blanks separate the numbers. Titles, a header of
words, empty rows and # comments are skipped, and so is a first column that the
header leaves unnamed, as pandas writes it. Decimal commas are understood. A
missing value is refused, and so is 1,234 in a file where nothing shows what its
comma means. An empty row within a single column gets a note, as it may be a
missing value. A table is read whole, also from a pipe, and may have 64 MiB.

# IMAGES

Samples keep their values: no gamma or colour profile is applied. 16 bits keep
their precision, and are divided by 257 so that white is 255. The EXIF orientation
of a JPEG, PNG or WebP is applied. Transparency is dropped with a note, unless
*--background* is given. Colour becomes grey as 0.299 R + 0.587 G + 0.114 B.

A JPEG with an odd header or with padding is read, and so is a baseline one that
lacks only its end marker. One whose pixels are missing or corrupt is refused.

For an integer input, an image's pixels are spread over that type, with a note.
With *--mean* or *--std*, the result is rounded to the input's scale and zero
point instead.

## Size and place

*--resize* stretch fills the input. A letterbox fits the whole image inside it,
and a crop covers it. In both, one side becomes the input's and the other is
scaled alike and rounded down. The image is centred, and an odd pixel of bar or
excess goes to the right or the bottom.

With *--crop-fraction* _F_, the image is fitted to the input's size divided by _F_
and rounded down, as in timm. Half of an odd excess is then rounded to even, as in
torchvision.

An export of Ultralytics is treated as by its own predictor, unless options say
otherwise. A detector gets a letterbox of 114 whose size is rounded to nearest,
RT-DETR is stretched, and a classifier gets a crop with antialiasing.

An open height and width become the size in Ultralytics' metadata, or else that of
the first image. Later images are resized to it, and a note names the first that
differs. *--shape* chooses another size.

## Resampling

Resampling is bilinear, in floats, and its result is not rounded. Of a side that
goes from _m_ pixels to _n_, pixel _i_ lies at (_i_ + 0.5) _m_ / _n_ - 0.5 in the
image, and blends the two pixels around that place. This is OpenCV's
INTER\_LINEAR. Darknet models align the corners instead, with pixel _i_ at _i_
(_m_ - 1) / (_n_ - 1).

With *--antialias*, a side that shrinks takes the mean under a triangle that
reaches _m_ / _n_ pixels each way from that place. This is Pillow's BILINEAR.
There is no bicubic filter.

Those libraries round images of bytes, so their results differ from ours by up to
one level.

## Memory

An image is decoded a row at a time, and only the rows and columns that resampling
needs are kept. That is never more than the image has, nor more than twice the
input's height and width.

A progressive JPEG, an interlaced PNG and a WebP image must be decoded whole, at 3
to 7 bytes a pixel for 8-bit colour. If such a photo takes a run past *--max-rss*,
the message names it.

# FRAMES

Images may follow one another on a pipe, in any of the formats. Each is answered
as soon as its last byte has come, and memory does not grow with their number.

```
ffmpeg -i street.mp4 -f image2pipe -c:v ppm - | dnn-run net.onnx > out.npy
```

A file may hold frames too, unless its name ends in .jpg, .jpeg or .png: cameras
append previews and films to those. On a pipe, the previews that a JPEG lists are
skipped with a note, and so is a trailer after the first image. Zeros and blanks
between frames are ignored. A damaged frame ends the run with status 2 and the
frame's number.

# RAW SAMPLES

With *--input-format*, every file is a run of samples without headers, and a
folder gives all its files. The input's shape must be known, from the model or
from *--shape*.

*tensor*
	The input's own type and shape, little-endian.

*rgb*, *grey*
	Three bytes or one for each pixel, by rows, at the input's size. They are
	normalized as any image is.

*raw*
	rgb for an input that takes images, and otherwise tensor. An input takes
	images if it has four axes and three channels, or one channel in a model that
	has a *--std* or another option for images. A note says where rgb is a guess.

```
ffmpeg -i street.mp4 -s 224x224 -f rawvideo -pix_fmt rgb24 - |
    dnn-run net.onnx --input-format raw > out.npy
```

# LABELS

*--labels* takes any of these, in UTF-8, UTF-16 or Windows-1252.

*A list*
	One name a line. Blank lines and # comments are skipped.

*A table*
	Commas, semicolons, tabs or bars separate its columns. Its header calls the
	names name, label, class or category, and the classes' numbers id, index,
	label, class or target. A column of any other name that counts from 0 serves
	as the numbers too. Two columns may have any header or none, if one of them
	counts from 0 or 1.

*JSON or YAML*
	A list of names or of records with an id and a name, or a dictionary from
	numbers to names or the reverse. It may stand under a key such as names,
	id2label or categories, as in a data set's YAML, a config.json of Hugging
	Face, or COCO's annotations.

Where classes have numbers, they are sorted by them, and then count from 0. Gaps
in the numbers are closed, with a note, as models that are trained on COCO's 80
classes need. For a model that keeps the gaps, give a list with a line for every
number.

# SEE ALSO

*dnn-tools*(7), *dnn-run*(1), *dnn-formats*(5)
