"""The strongest CPU runtimes. Each loads a model for one sample, and returns a pass over it."""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from benchmarks.common import CACHE, Array
from benchmarks.peers import import_peer, onnxruntime_session

Pass = Callable[[], list[Array]]


def derived(model: Path, suffix: str, make: Callable[[Path], object]) -> Path:
    """A file that is made from the model once."""
    path = CACHE / "race" / (model.stem + suffix)
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        make(path)
    return path


def load_onnxruntime(model: Path, sample: Array, threads: int) -> Pass:
    session = onnxruntime_session(model, threads)
    feed = {session.get_inputs()[0].name: sample}
    return lambda: session.run(None, feed)


def load_openvino(model: Path, sample: Array, threads: int, precision: str = "f32") -> Pass:
    core = import_peer("openvino").Core()
    network = core.read_model(model)
    network.reshape(sample.shape)
    options = {
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": precision,
        "ENABLE_CPU_PINNING": False,
    }
    request = core.compile_model(network, "CPU", options).create_infer_request()
    return lambda: list(request.infer([sample], share_inputs=True, share_outputs=True).values())


def convert_for_ncnn(model: Path, sample: Array, target: Path) -> None:
    package = find_spec("pnnx")
    assert package
    command = [
        str(Path(str(package.origin)).with_name("pnnx")),
        "net.onnx",
        f"inputshape=[{','.join(map(str, sample.shape))}]",
        "fp16=0",
        f"ncnnparam={target}",
        f"ncnnbin={target.with_suffix('.bin')}",
    ]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "net.onnx").symlink_to(model)
        subprocess.run(command, cwd=folder, check=True, capture_output=True)


def load_ncnn(model: Path, sample: Array, threads: int) -> Pass:
    import ncnn

    layers = derived(model, ".ncnn.param", lambda path: convert_for_ncnn(model, sample, path))
    net = ncnn.Net()
    net.opt.num_threads = threads
    net.opt.use_vulkan_compute = net.opt.use_bf16_storage = False
    net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = False
    if net.load_param(str(layers)) or net.load_model(str(layers.with_suffix(".bin"))):
        raise RuntimeError("cannot load what pnnx wrote")
    image, names = np.ascontiguousarray(sample[0]), net.output_names()

    def run() -> list[Array]:
        with net.create_extractor() as extractor:
            extractor.input("in0", ncnn.Mat(image))
            return [np.array(extractor.extract(name)[1]) for name in names]

    return run


def convert_for_mnn(model: Path, target: Path) -> None:
    """Calls the converter itself, without the wrapper that reports its use."""
    command = [sys.executable, "-c", "import sys, _tools; _tools.mnnconvert(sys.argv)"]
    command += ["-f", model.suffix[1:].upper(), "--modelFile", str(model)]
    command += ["--MNNModel", str(target), "--keepInputFormat=1"]
    subprocess.run(command, cwd=target.parent, check=True, capture_output=True)


def load_mnn(model: Path, sample: Array, threads: int) -> Pass:
    import MNN

    net = MNN.Interpreter(str(derived(model, ".mnn", lambda path: convert_for_mnn(model, path))))
    session = net.createSession({"backend": "CPU", "numThread": threads, "precision": "high"})
    is_nhwc = model.suffix == ".tflite"
    order = MNN.Tensor_DimensionType_Tensorflow if is_nhwc else MNN.Tensor_DimensionType_Caffe
    port = net.getSessionInput(session)
    net.resizeTensor(port, sample.shape)
    net.resizeSession(session)
    image = MNN.Tensor(sample.shape, MNN.Halide_Type_Float, sample, order)
    results = list(net.getSessionOutputAll(session).values())
    zeros = [np.zeros(result.getShape(), np.float32) for result in results]
    copies = [MNN.Tensor(array.shape, MNN.Halide_Type_Float, array, order) for array in zeros]

    def run() -> list[Array]:
        port.copyFrom(image)
        net.runSession(session)
        for result, copy in zip(results, copies, strict=True):
            result.copyToHostTensor(copy)
        return [copy.getNumpyData() for copy in copies]

    return run


def load_litert(model: Path, sample: Array, threads: int) -> Pass:
    from ai_edge_litert.interpreter import Interpreter

    net = Interpreter(str(model), num_threads=threads)
    net.allocate_tensors()
    source = net.get_input_details()[0]["index"]
    results = [port["index"] for port in net.get_output_details()]

    def run() -> list[Array]:
        net.set_tensor(source, sample)
        net.invoke()
        return [net.get_tensor(index) for index in results]

    return run
