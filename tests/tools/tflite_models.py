"""Writes small TFLite models, and runs them with TFLite's reference kernels."""

from dataclasses import dataclass
from pathlib import Path

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

SAME, VALID = schema.Padding.SAME, schema.Padding.VALID


@dataclass(frozen=True)
class Format:
    dtype: type
    scale: float = 0
    zero_point: int = 0


def options(kind, **fields):
    table = getattr(schema, f"{kind}OptionsT")()
    for name, value in fields.items():
        assert hasattr(table, name), name
        setattr(table, name, value)
    return table


class Model:
    """Tensors are numbers. Unless told otherwise, they have the model's type and random formats."""

    def __init__(self, dtype, seed=0):
        self.dtype = np.dtype(dtype).type
        self.is_float = self.dtype == np.float32
        self.random = np.random.default_rng(seed)
        self.formats, self.samples = [], []
        self.outputs = None
        self.kernels = OpResolverType.BUILTIN_REF
        self.graph = schema.SubGraphT()
        self.graph.tensors, self.graph.operators, self.graph.inputs = [], [], []
        self.root = schema.ModelT()
        self.root.version, self.root.subgraphs = 3, [self.graph]
        self.root.buffers, self.root.operatorCodes = [schema.BufferT()], []

    def between(self, low, high):
        return int(self.random.integers(low, high + 1))

    def choice(self, *items):
        return items[self.between(0, len(items) - 1)]

    def format(self, reach=3.0, dtype=None):
        """One that holds values up to about `reach`."""
        dtype = dtype or self.dtype
        if dtype == np.float32:
            return Format(dtype)
        limits = np.iinfo(dtype)
        scale = np.float32(reach * self.random.uniform(1.4, 2.6) / (limits.max - limits.min))
        middle = (limits.max + limits.min + 1) // 2
        return Format(dtype, scale, 0 if dtype == np.int16 else middle + self.between(-40, 40))

    def tensor(self, form, shape=(), data=None, axis=0):
        tensor = schema.TensorT()
        tensor.name = f"t{len(self.formats)}"
        tensor.shape = list(shape)
        tensor.type = getattr(schema.TensorType, np.dtype(form.dtype).name.upper())
        if np.any(form.scale):
            tensor.quantization = schema.QuantizationParametersT()
            tensor.quantization.scale = np.atleast_1d(form.scale).astype(np.float32)
            tensor.quantization.zeroPoint = np.full(np.size(form.scale), form.zero_point, np.int64)
            tensor.quantization.quantizedDimension = axis
        if data is not None:
            tensor.buffer = len(self.root.buffers)
            self.root.buffers.append(schema.BufferT())
            self.root.buffers[-1].data = np.frombuffer(data.tobytes(), np.uint8)
        self.graph.tensors.append(tensor)
        self.formats.append(form)
        return len(self.formats) - 1

    def values(self, dtype, shape):
        if np.issubdtype(dtype, np.floating):
            return self.random.normal(size=shape).astype(dtype)
        return self.random.integers(
            np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True
        )

    def input(self, *shape, form=None):
        form = form or self.format()
        self.graph.inputs.append(self.tensor(form, shape))
        self.samples.append(self.values(form.dtype, shape))
        return self.graph.inputs[-1]

    def every_level(self, form=None):
        count = 65536 if self.dtype == np.int16 else 256
        tensor = self.input(1, count // 32, 4, 8, form=form)
        if not self.is_float:
            self.samples[-1] = np.arange(count).astype(self.dtype).reshape(1, -1, 4, 8)
        return tensor

    def constant(self, *shape, form=None):
        form = form or self.format()
        return self.tensor(form, shape, self.values(form.dtype, shape))

    def ints(self, items):
        data = np.array(items, np.int32)
        return self.tensor(Format(np.int32), data.shape, data)

    def weights(self, source, shape, axis=0, per_channel=True, bias_type=None):
        """Filters and a bias that keep the size of the values."""
        count = shape[axis]
        reach = 2 / np.sqrt(np.prod(shape) / count)
        if self.is_float:
            filters = self.values(np.float32, shape) * np.float32(reach / 2)
            return self.tensor(Format(np.float32), shape, filters), self.constant(count)
        form = self.format(reach, np.uint8)
        if self.dtype != np.uint8:
            spread = self.random.uniform(0.3, 1.5, count if per_channel else 1)
            form = Format(np.int8, (form.scale * spread).astype(np.float32))
        levels = np.maximum(self.values(form.dtype, shape), -127 if form.dtype == np.int8 else 0)
        unit = np.float32(form.scale * self.formats[source].scale)
        bias_type = bias_type or (np.int64 if self.dtype == np.int16 else np.int32)
        bias = (self.random.normal(size=count) / unit).astype(bias_type)
        return self.tensor(form, shape, levels, axis), self.tensor(
            Format(bias_type, unit), [count], bias
        )

    def op(self, name, inputs, table=None, form=None, count=1):
        """Returns its result, or a list of several. `form` may be a tensor, for its format."""
        code = schema.OperatorCodeT()
        code.builtinCode = getattr(schema.BuiltinOperator, name, schema.BuiltinOperator.CUSTOM)
        code.deprecatedBuiltinCode = min(code.builtinCode, 127)
        code.customCode = None if hasattr(schema.BuiltinOperator, name) else name
        code.version = 2 if name.endswith(("_2D", "CONNECTED", "BROADCAST_TO")) else 1
        operator = schema.OperatorT()
        operator.opcodeIndex, operator.inputs = len(self.root.operatorCodes), list(inputs)
        form = self.formats[form] if isinstance(form, int) else form or self.format()
        operator.outputs = [self.tensor(form) for _ in range(count)]
        if table:
            operator.builtinOptions = table
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, type(table).__name__[:-1])
        self.root.operatorCodes.append(code)
        self.graph.operators.append(operator)
        return operator.outputs[0] if count == 1 else operator.outputs

    def use_usual_kernels(self):
        """For operators that have one kernel only, which the list of reference kernels lacks."""
        self.kernels = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES

    def content(self):
        """Unless they have been set, the outputs are the results that nothing reads."""
        operators = self.graph.operators
        read = {tensor for operator in operators for tensor in operator.inputs}
        self.graph.outputs = self.outputs or [
            t for operator in operators for t in operator.outputs if t not in read
        ]
        builder = flatbuffers.Builder()
        builder.Finish(self.root.Pack(builder), b"TFL3")
        return bytes(builder.Output())

    def save(self):
        """Writes model.tflite and its inputs, and returns the inputs' names."""
        Path("model.tflite").write_bytes(self.content())
        for index, sample in enumerate(self.samples):
            np.save(f"input{index}.npy", sample)
        return " ".join(f"input{index}.npy" for index in range(len(self.samples)))

    def reference(self, tensors=None):
        interpreter = Interpreter(
            model_content=self.content(),
            experimental_op_resolver_type=self.kernels,
            experimental_preserve_all_tensors=True,
        )
        interpreter.allocate_tensors()
        for tensor, sample in zip(self.graph.inputs, self.samples, strict=True):
            interpreter.set_tensor(tensor, sample)
        interpreter.invoke()
        return [interpreter.get_tensor(tensor) for tensor in tensors or self.graph.outputs]
