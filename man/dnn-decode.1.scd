dnn-decode(1)

# NAME

dnn-decode - turn a model's outputs into classes, boxes, masks, text or images

# SYNOPSIS

*dnn-decode* [_OPTION_]... _MODEL_ [_TENSORS_]...

# DESCRIPTION

*dnn-decode* turns the arrays that *dnn-run*(1) writes into answers: the best classes, boxes,
masks or text. It can print them, draw them on the photos, or compare them with labelled
data to measure the model's accuracy. It needs the model too, to know what the arrays mean:

```
dnn-run net.onnx cat.png | dnn-decode net.onnx --labels classes.txt
dnn-run yolo.onnx dog.jpg | dnn-decode yolo.onnx --image dog.jpg --draw boxes.png
```

Each sample is answered as soon as it arrives. The arrays may come from *dnn-run --raw*:
integers are converted with the model's scales, and images may be NCHW or NHWC. But the raw
output of a float model cannot be told from its usual one, so the softmax that *--raw* left
out is not applied, and the scores are logits.

An output with four axes may be NCHW or NHWC. If only one of the two readings gives it the
height and width of the model's input, that one is used. Otherwise, the output is assumed to
have the same order of axes as the input.

Give *dnn-decode* the same model options as *dnn-run*; with another *--resize*, for example,
the boxes would be misplaced. It is simplest to store them in the model with *dnn-fold*(1).
If the model leaves its input size open, it is taken from the photos, as in *dnn-run*. If
such a model ran on arrays, give *--shape*.

# MODELS THAT ARE RECOGNISED

These models need no further option:

*A classifier*
	Its output is one list of scores, and the answer is the best classes.

*A segmenter*
	Its output is one image of scores or of class numbers, and the answer is a mask. Each
	class in the mask is listed, with its share of the pixels as its score.

*An export from Ultralytics*
	Its metadata, in ONNX or TFLite, tells whether it gives boxes, instance masks,
	key points or oriented boxes, and whether it has suppressed them itself.

*A Darknet detector*
	Its anchors are stored in the model, and so is its *nms_kind*. With greedynms and
	diounms, the overlap of two boxes counts for less the farther their centres are apart.
	With a *tree* of classes, a class's probability is the product of those along its path
	from the root. A box gets the most specific class whose probability is over 0.5, and
	has its objectness as its score. A classifier with a tree scores each leaf by that
	probability.

*An SSD with its post-processing*
	That is TFLite's TFLite_Detection_PostProcess or Caffe's DetectionOutput.

What a model says of its outputs survives *dnn-fold*(1) and *dnn-quantize*(1). A cut
with *--to* drops that description, except for any Darknet heads that remain.

# KINDS OF OUTPUT

For any other model, say what its output is with *--detector* and one of the kinds below.
That is a model option, so a model that is written with it remembers it. If you leave it
out and the output's shape suggests a kind of YOLO, the message names that kind. In the
shapes below, C is the number of classes and N the number of boxes.

*yolov8*
	1 x (4 + C) x N: each box has a centre, a size and the class scores. YOLO11, YOLO26
	and YOLOv5u have this output too. Those models were trained with *--letterbox-fill 114*, and
	find less in a stretched photo. The last two axes may be swapped. YOLOX's output then
	has the same shape, but is recognised by its values and refused.

*yolov5*
	1 x N x (5 + C): each box also has an objectness, which comes before the class
	scores and multiplies them. Scores may be in per cent, as Swift-YOLO's are. This also reads a
	YOLOX that decodes its own boxes.

*yolox*
	Like yolov5, but each box is relative to its grid cell of 8, 16, 32 or 64 pixels.
	YOLOX takes its photos with *--bgr --std 1 --letterbox-fill 114*.

*end2end*
	1 x N x 6: two corners, a score and a class number. This is YOLOv10 or YOLO26
	without NMS, and an export with nms=True.

*yolov8-pose*, *end2end-pose*
	Each box is followed by key points. Without metadata or labels, yolov8-pose is
	assumed to have one class.

*yolov8-obb*, *end2end-obb*
	Oriented boxes: each has a centre and a size, and an angle as its last value.

*rtdetr*, *rtdetr-scores*
	rtdetr is 1 x N x 6, like end2end but with a centre and a size in place of corners.
	rtdetr-scores is 1 x N x (4 + C), as older exports have it.

*ssd*
	Any of four forms: boxes, classes, scores and a count, in the order of TensorFlow 1 or
	2; torchvision's boxes, scores and labels; Caffe's rows of 7 numbers; or the corners
	and the class scores of every anchor, with the background as class 0. A model that
	gives offsets from its anchors is refused, because the anchors are not in its file.

*fomo*
	A grid of class scores, with the background as class 0. Cells of one class that
	touch, at a side or a corner, make one box, which has their best score.

*ctc*, *ctc-last*
	Text, by greedy CTC decoding: the best class of each time step is taken, repeats are
	merged, and blanks are dropped. For ctc the blank is class 0, as in PyTorch and
	PaddleOCR; for ctc-last it is the last class, as in Keras. The labels are the
	characters. They may omit the blank, and if so also a space that would be the last
	character. The score is the mean probability of the characters.

*image*
	One image, as from a super-resolution model, for *--draw*. It is assumed to be
	normalized like the input, so *--mean*, *--std* and *--bgr* are undone. A note says if most values are
	then beyond black or white.

The YOLO kinds give each box only its best class. If the model has a second output of mask
prototypes, each box gets a mask, and a box whose mask is empty is dropped. If all of a
sample's coordinates are under 4, they are read as fractions of the input's size, as in
TFLite exports; otherwise they are pixels. Labels may leave out a background class.

# OPTIONS

*--top* _N_
	Give at most _N_ answers for each sample. The default is 5 for a classifier, 300 for yolov5, yolov8
	and yolox, and otherwise all.

*--threshold* _P_
	Drop answers that score less than _P_. The default is 0.25 for boxes, 0.5 for FOMO's
	boxes, and 0.001 for both with *--truth*. For a mask with a single channel, _P_ is the
	score from which a pixel is class 1, by default 0.5.

*--iou* _F_
	The limit for non-maximum suppression (NMS): if two boxes of one class have an
	intersection over union of more than _F_, the weaker is dropped. The default is 0.45,
	whereas Ultralytics' predictor uses 0.7. If the model has already suppressed its boxes,
	the default is to keep them all. The overlap of oriented boxes is their ProbIoU.

*--names* _FILE_
	Name the samples from the file that *dnn-run --names* wrote. Unless you give *--image*,
	*--truth* and *--draw* find the photos by these names. The file is complete only when
	*dnn-run* ends, so in a pipeline the answers wait until then. With *--truth*, *--draw*
	or a folder as *--image*, the arrays from a pipe are meanwhile kept in *TMPDIR*.

*--image* _PATH_
	The photos that the model ran on. Boxes and masks are then given in the photos' pixels,
	and not in those of the model's input. A crop or a letterbox is undone, and upright
	boxes and key points are clipped to the photo. A single photo serves for all samples.
	A folder or a stream of frames must have one photo for each sample, in the order in
	which *dnn-run* got them. The files of a folder also give the samples their names; with
	*--names*, the two must agree.

*--draw* _PATH_
	Write each photo as a PNG, with its labelled boxes, masks and key points, its
	best classes or its text. Without *--image*, a segmenter's mask is written alone,
	as a palette image whose pixel values are the class numbers.

	If _PATH_ is a file, there must be only one sample. If it is a folder, or a new name
	that ends in /, each sample gets a file as soon as it is answered, named after its
	photo or else its number. A pipe gets one PNG after another. So does standard output,
	named as -, if *-o* sends the report elsewhere.

*--truth* _PATH_
	Compare the answers with the correct ones in _PATH_, and report the accuracy in their
	place; see ACCURACY.

*--per-class*
	With *--truth*, print a row for each class in place of the row for all.

*--min-accuracy* _F_
	With *--truth*, exit with status 1 if *accuracy*, *map50_95* or *miou* is under
	_F_, which is from 0 to 1.

*--pipecnn* _DIR_
	Each of _TENSORS_ is the last buffer of a PipeCNN board that runs the export in
	_DIR_; see *dnn-pipecnn*(7). A buffer with wrong padding channels is refused.

*--vec-size* _N_
	The design's VEC_SIZE, which *--pipecnn* needs. Give 1 for files in the order
	of golden.dat.

*--text*
	Print the numbers in the arrays, without decoding them.

*--json*
	Print one line of JSON for each sample; see JSON.

The common and model options, *--labels* and *--detector* among them, are in
*dnn-tools*(7).

# JSON

Each line has *sample*, which is its number or name, and a list of answers: *classes*,
*boxes* or *characters*. The last comes with the whole *text* and its *score*. Every item
of the list has *index*, *label* and *score*. For
an image, the line has its *width* and *height*.

A box also has *x* and *y* (its top left corner), *width* and *height*, and these
where the model gives them:

*angle*, *corners*
	The radians by which that box is turned clockwise about its centre, and its four
	corners after that.

*keypoints*
	A list of [x, y, score], or of [x, y]. Those that score under 0.5 are not drawn.

*area*, *mask*
	The number of the object's pixels, and which they are: *size* and *counts*, in
	COCO's uncompressed run-length form.

The table has no columns for *corners*, *keypoints* and *mask*.

# ACCURACY

*--truth* takes true classes for a classifier, boxes for a detector, and masks for a
segmenter. The report is one row, which starts with the number of *samples*. In JSON,
*classes* has the same figures for each class.

Unless the truth is a list in the samples' order, it is matched with the samples by their
file names. So give *--names*, or the photos' folder as *--image*. The match is the longest
end of a sample's path that the truth has, so folders may be nested.

## Classes

The report has *correct*, *accuracy* (top-1), and *top_accuracy*, which is how often the
true class is among the best *top*. The truth is one of:

- An npy array of class numbers, in the samples' order. An array in an npz file is
  named like
  *mnist.npz:y_test*.
- A text file with a class number or a label on each line, in that order. A number
  that is also a label counts as that label.
- A text file whose lines are a file's name and its class, in any order. A table
  may have more columns, under a header that calls these two file and class, or
  the like. If the samples have names, the column of files may also be called id.
- A folder that has the photos in a folder for each class.

The names of class folders, and of COCO's categories, are matched with the model's labels,
in any letter case. If that fails and the names are all numbers, they are taken as class
numbers. Otherwise, if there are as many of them as the model has classes, they are taken
in order, with a note: folders sorted by the bytes of their names, and categories by id.
The truth is refused if that order would give a name that matches a label to another class.

## Boxes

The report has the number of true *objects* and of *boxes* found, and COCO's mean
average precision as pycocotools computes it: *map50* at an overlap of 0.5, and
*map50_95* over ten overlaps from 0.5 to 0.95. It judges the boxes that would be
printed with the same threshold, and of those the best 100 of each class in a photo.
Classes without a true object do not count. The truth is one of:

- A folder with YOLO's NAME.txt for each photo. A line has a class number, and a
  box's centre and size as fractions of the photo's. Key points may follow. A
  polygon stands for the box around it, or for an oriented box if the model gives
  those. A photo without a file has no objects, and a note counts such photos.
- COCO's JSON. Boxes inside a region that is marked as a crowd are neither right nor
  wrong. Images that are not among the samples do not count. If every label of the model
  is one of the categories, the other categories do not count either.

A YOLO line with key points can look like a polygon. For a model that gives no key points, it is
read as a box only if each point has three numbers (x, y and a visibility of 0, 1 or 2), and one
of these holds: some visibility is 2, the number of points is odd, or all their numbers are 0.

Masks and key points are not judged. Ultralytics' own figure differs a little,
since it lets a box have several classes and interpolates in another way.

## Masks

The report has the number of *pixels* that have a class, *pixel_accuracy*, and
*miou*. That is the mean of each class's *iou*, its intersection over union across
all photos, among the classes that are labelled or found.

The truth is a folder with NAME.png for each photo, of the same size, whose palette
indices or greys are class numbers. Pixels of 255 do not count, nor do those that a
crop cut off before the model saw them. For a model of two classes, 255 is class 1 if no pixel is
1.

# RECIPES

## Find the objects in a video

Each frame gets a line of JSON as soon as it has run, in the model's pixels.

```
ffmpeg -i street.mp4 -f image2pipe -c:v ppm - |
    dnn-run yolo11n.onnx | dnn-decode yolo11n.onnx --json
```

For the video's own pixels, and to draw on it, *dnn-decode* needs the frames too.

```
mkfifo frames
ffmpeg -i street.mp4 -f image2pipe -c:v ppm - | tee frames |
    dnn-run yolo11n.onnx |
    dnn-decode yolo11n.onnx --image frames --draw - --json -o boxes.json |
    ffmpeg -f image2pipe -i - drawn.mp4
```

## Gate a detector's accuracy in CI

The job fails when the mAP falls under 0.3, as it may after quantizing.

```
dnn-run yolo8.onnx val/images --names names.txt -o out.npy
dnn-decode yolo8.onnx out.npy --names names.txt --truth val/labels \\
    --min-accuracy 0.3
```

# EXAMPLES

```
dnn-run net.onnx images.npy | dnn-decode net.onnx --truth labels.npy
dnn-run net.onnx val | dnn-decode net.onnx --image val --truth val --per-class
dnn-run enet.onnx a.png | dnn-decode enet.onnx --image a.png --draw b.png
dnn-run pose.onnx photos | dnn-decode pose.onnx --image photos --draw drawn/
dnn-run ocr.onnx word.png | dnn-decode ocr.onnx --detector ctc --labels abc.txt
dnn-run sr.onnx a.png | dnn-decode sr.onnx --detector image --draw large.png
```

# SEE ALSO

*dnn-tools*(7), *dnn-run*(1), *dnn-pipecnn*(7)
