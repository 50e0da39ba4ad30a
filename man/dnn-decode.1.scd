dnn-decode(1)

# NAME

dnn-decode - turn a model's outputs into classes, boxes, masks, text or images

# SYNOPSIS

*dnn-decode* [_OPTION_]... _MODEL_ [_TENSORS_]...

# DESCRIPTION

Reads what *dnn-run*(1) wrote for _MODEL_, with or without *--raw*, and answers
each sample as it arrives. Integers are given the scale that the model has for
them, and images may be NCHW or NHWC. A float model's raw output looks like any
other, so its scores stay logits.

Repeat the model options that *dnn-run* got: boxes are misplaced under another
*--resize*. A model from *dnn-fold*(1) carries them. An open input size is found as
*dnn-run* finds it for photos, so give *--shape* for a model that ran on arrays.

These models need no further option:

*A classifier*
	One list of scores gives the best classes.

*A segmenter*
	One image of scores, or of class numbers, gives a mask. Each class in it is
	listed with its share of the pixels as its score.

*An export from Ultralytics*
	Its metadata, in ONNX or TFLite, tells whether it gives boxes, instance masks,
	key points or oriented boxes, and whether it has suppressed them itself.

*A Darknet detector*
	Its anchors travel with the model, and so does *nms_kind*: greedynms and diounms
	lower the overlap of two boxes by the distance between their centres. With a
	*tree*, a box gets the narrowest class whose product along its path is over 0.5,
	and scores its objectness. A classifier's leaves score that product.

*An SSD with its post-processing*
	That is TFLite's TFLite_Detection_PostProcess or Caffe's DetectionOutput.

What a model says of its outputs survives *dnn-fold*(1) and *dnn-quantize*(1). A cut
with *--to* drops it, but for the heads of Darknet that are left.

# KINDS OF OUTPUT

For any other model, *--detector* names one of these. It is a model option, so a
model that is written keeps it. Without it, the message names the kind of YOLO that
the output's shape suggests. Below, C is the number of classes and N that of
the boxes.

*yolov8*
	1 x (4 + C) x N: a centre, a size and the class scores. YOLO11, YOLO26 and
	YOLOv5u have this too. Such a model was trained with *--letterbox-fill 114*, and
	finds less in a stretched photo.

*yolov5*
	1 x N x (5 + C), with an objectness before the class scores, which it
	multiplies. Scores may be in per cent, as Swift-YOLO's are. This also reads a
	YOLOX that decodes its own boxes.

*yolox*
	The same, but with each box relative to its cell of 8, 16, 32 or 64 pixels.
	YOLOX takes its photos with *--bgr --std 1 --letterbox-fill 114*.

*end2end*
	1 x N x 6: two corners, a score and a class number. This is YOLOv10 or YOLO26
	without NMS, and an export with nms=True.

*yolov8-pose*, *end2end-pose*
	Each box is followed by key points. Without metadata or labels, yolov8-pose is
	taken to have one class.

*yolov8-obb*, *end2end-obb*
	Each box is a centre and a size, and an angle comes last.

*rtdetr*, *rtdetr-scores*
	1 x N x 6 with a centre and a size, or 1 x N x (4 + C) as older exports have it.

*ssd*
	One of: boxes, classes, scores and a count, as TensorFlow 1 or 2 orders them;
	torchvision's boxes, scores and labels; Caffe's rows of 7; or the corners and
	the class scores of every anchor, with the background as class 0. A model that
	gives offsets from its anchors is refused, as its file does not hold them.

*fomo*
	A grid of class scores, with the background as class 0. Cells of one class that
	touch, at a side or a corner, make one box, which has their best score.

*ctc*, *ctc-last*
	Text, from class scores for each step. The best classes are taken, repeats are
	merged, and the blank is dropped. It is class 0, as in PyTorch and PaddleOCR, or
	the last, as in Keras. The labels are the characters. They may leave out the
	blank, and with it a space that is the last character. The score is the mean
	probability of the characters.

*image*
	One image, for *--draw*. Its values are taken to mean what the input's do, so
	*--mean*, *--std* and *--bgr* are undone. A note says if most of them are
	then beyond black or white.

The YOLO kinds give each box its best class alone. A second output of prototypes
gives the boxes masks, and a box whose mask is empty is dropped. Positions are read
as fractions of the input's size if all of a sample's are under 4, as in TFLite
exports, and otherwise as pixels. Labels may leave out a background class.

# OPTIONS

*--top* _N_
	The most per sample. The default is 5 for a classifier, 300 for yolov5, yolov8
	and yolox, and otherwise all.

*--threshold* _P_
	The least score. The default is 0.25 for boxes, 0.5 for FOMO's, and 0.001 for
	either with *--truth*. For a mask of one plane it is where class 1 begins, by
	default 0.5.

*--iou* _F_
	Of two boxes of one class that overlap by more than this share of their union,
	the weaker is dropped (non-maximum suppression). The default is 0.45, whereas
	Ultralytics' predictor uses 0.7. By default, a model that has chosen its own
	boxes keeps them all. Oriented boxes overlap by their ProbIoU.

*--names* _FILE_
	Sample names, from *dnn-run --names*. *--truth* and *--draw* find the photos by
	them, unless there is *--image*. That file is complete only when *dnn-run* ends,
	so the answers wait for it. For those two options, and for a folder as *--image*,
	a pipe's tensors wait in *TMPDIR*.

*--image* _PATH_
	Give boxes and masks in the photos' pixels, and not in the model's. A crop or a
	letterbox is undone, and upright boxes and key points are cut to the photo. One
	photo serves for all samples. A folder, or a stream of frames, must have one for
	each, as *dnn-run* got them; a folder's also name the samples, or must agree
	with *--names*.

*--draw* _PATH_
	Write each photo as a PNG, with its labelled boxes, masks and key points, its
	best classes or its text. Without *--image*, a segmenter's mask is written alone,
	as a palette image whose pixel values are the class numbers.

	A file takes one sample. A folder, or a new name that ends in /, gets a file for
	each sample as soon as it is answered, named after its photo or else its number.
	A pipe, or - with *-o* for the report, gets one PNG after another.

*--truth* _PATH_
	Report the accuracy in place of the answers; see ACCURACY.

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
	Print the tensors' numbers instead.

*--json*
	One line per sample; see JSON.

The common and model options, *--labels* and *--detector* among them, are in
*dnn-tools*(7).

# JSON

A line has *sample* (its number or name) and a list: *classes*, *boxes*, or
*characters* beside *text* and *score*. Items have *index*, *label* and *score*. For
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

What *--truth* names depends on the model. The report is one row, which starts with
the number of *samples*; in JSON, *classes* has the same figures for each class.
All but a list in the samples' order need *--names*, or the photos' folder as
*--image*. A sample's file is found by the longest end of its path that the truth
has, so folders may be nested.

## Classes

The report has *correct*, *accuracy* (top-1), and *top_accuracy* for the best *top*
classes. The truth is one of:

- An npy array of class numbers, in the samples' order. An npz file's is named like
  *mnist.npz:y_test*.
- A text file with a class number or a label on each line, in that order. A number
  that is also a label counts as that label.
- A text file whose lines are a file's name and its class, in any order. A table
  may have more columns, under a header that calls these two file and class, or
  the like. For samples that have names, a column called id has the files too.
- A folder that has the photos in a folder for each class.

Folders, and COCO's categories, are matched with the model's labels by name, in any
letter case. Failing that, they are class numbers if they are all numbers. Failing
that, if there are as many as the model has classes, they are taken in order, with
a note: folders by the bytes of their names, and categories by id.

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
- COCO's JSON. Boxes within a crowd are neither right nor wrong. Images that are
  not among the samples do not count, nor do categories that a model lacks if all
  its labels are there.

Masks and key points are not judged. Ultralytics' own figure differs a little,
since it lets a box have several classes and interpolates in another way.

## Masks

The report has the number of *pixels* that have a class, *pixel_accuracy*, and
*miou*. That is the mean of each class's *iou*, its intersection over union across
all photos, among the classes that are labelled or found.

The truth is a folder with NAME.png for each photo, of the same size, whose palette
indices or greys are class numbers. Pixels of 255 do not count, nor do those that a
crop kept from the model. For a model of two classes, 255 is class 1 if no pixel is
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
dnn-run net.onnx cat.png | dnn-decode net.onnx --labels classes.txt
dnn-run net.onnx images.npy | dnn-decode net.onnx --truth labels.npy
dnn-run net.onnx val | dnn-decode net.onnx --image val --truth val --per-class
dnn-run enet.onnx a.png | dnn-decode enet.onnx --image a.png --draw b.png
dnn-run pose.onnx photos | dnn-decode pose.onnx --image photos --draw drawn/
dnn-run ocr.onnx word.png | dnn-decode ocr.onnx --detector ctc --labels abc.txt
dnn-run sr.onnx a.png | dnn-decode sr.onnx --detector image --draw large.png
```

# SEE ALSO

*dnn-tools*(7), *dnn-run*(1), *dnn-pipecnn*(7)
