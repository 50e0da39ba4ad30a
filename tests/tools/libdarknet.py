"""Darknet itself, from Debian's library, as the judge of what a cfg means."""

import ctypes
import functools

import numpy as np


class Image(ctypes.Structure):
    _fields_ = [
        ("width", ctypes.c_int),
        ("height", ctypes.c_int),
        ("channels", ctypes.c_int),
        ("data", ctypes.POINTER(ctypes.c_float)),
    ]

    def array(self):
        shape = (1, self.channels, self.height, self.width)
        return np.ctypeslib.as_array(self.data, shape).copy()


class Detection(ctypes.Structure):
    _fields_ = [
        ("box", ctypes.c_float * 4),
        ("classes", ctypes.c_int),
        ("scores", ctypes.POINTER(ctypes.c_float)),
        ("mask", ctypes.c_void_p),
        ("objectness", ctypes.c_float),
        ("sort_class", ctypes.c_int),
    ]


@functools.cache
def library():
    darknet = ctypes.CDLL("/usr/lib/darknet/libdarknet.so")
    darknet.load_network.restype = ctypes.c_void_p
    darknet.network_predict.restype = ctypes.POINTER(ctypes.c_float)
    darknet.get_network_boxes.restype = ctypes.POINTER(Detection)
    darknet.load_image_color.restype = Image
    darknet.letterbox_image.restype = Image
    darknet.resize_image.restype = Image
    return darknet


class Network:
    def __init__(self, cfg, weights):
        handle = library().load_network(str(cfg).encode(), str(weights).encode(), 0)
        self.handle = ctypes.c_void_p(handle)
        library().set_batch_network(self.handle, 1)

    def predict(self, sample, shape=(1,)):
        """The last layer's result."""
        sample = np.ascontiguousarray(sample, np.float32)
        result = library().network_predict(self.handle, sample.ctypes.data_as(ctypes.c_void_p))
        return np.ctypeslib.as_array(result, shape).copy()

    def boxes(self, classes, width, height, threshold):
        """Of the last prediction: (class, score, left, top, right, bottom), cut to the photo."""
        count = ctypes.c_int()
        limits = ctypes.c_float(threshold), ctypes.c_float(0.5)
        found = library().get_network_boxes(
            self.handle, width, height, *limits, None, 0, ctypes.byref(count)
        )
        library().do_nms_sort(found, count, classes, ctypes.c_float(0.45))
        boxes = []
        for detection in found[: count.value]:
            x, y, w, h = detection.box
            corners = np.clip([x - w / 2, y - h / 2, x + w / 2, y + h / 2], 0, [width, height] * 2)
            scores = enumerate(detection.scores[:classes])
            boxes += [(index, score, *corners) for index, score in scores if score > 0]
        return sorted(boxes, key=lambda box: -box[1])


def load_photo(path, width, height, letterbox):
    photo = library().load_image_color(str(path).encode(), 0, 0)
    resize = library().letterbox_image if letterbox else library().resize_image
    return resize(photo, width, height).array()
