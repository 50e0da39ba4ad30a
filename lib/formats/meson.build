sources += files(
  'caffe/fields.c',
  'caffe/pointwise.c',
  'caffe/read.c',
  'caffe/shapes.c',
  'caffe/weights.c',
  'caffe/windows.c',
  'compose.c',
  'darknet/activation.c',
  'darknet/cfg.c',
  'darknet/heads.c',
  'darknet/layers.c',
  'darknet/read.c',
  'darknet/tree.c',
  'darknet/windows.c',
  'import.c',
  'onnx/read.c',
  'onnx/tensor.c',
  'onnx/upgrade.c',
  'onnx/write.c',
  'protobuf/text.c',
  'protobuf/wire.c',
  'settle.c',
  'torch/containers.c',
  'torch/fields.c',
  'torch/file.c',
  'torch/inputs.c',
  'torch/layers.c',
  'torch/pointwise.c',
  'torch/read.c',
  'torch/shapes.c',
  'torch/stream.c',
  'unsupported.c',
)

protoc = find_program('protoc-c')
foreach format : ['caffe', 'onnx']
  sources += custom_target(
    input: format / format + '.proto',
    output: [format + '.pb-c.c', format + '.pb-c.h'],
    command: [protoc, '--proto_path', meson.current_source_dir() / format, '--c_out=@OUTDIR@', format + '.proto'],
  )
endforeach
