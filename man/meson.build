scdoc = find_program('scdoc', required: get_option('man'), native: true)
if not scdoc.found()
  subdir_done()
endif

pages = [
  'dnn-architecture.7',
  'dnn-benchmarks.7',
  'dnn-firmware.7',
  'dnn-ci.7',
  'dnn-fixed-point.7',
  'dnn-formats.5',
  'dnn-fpga.7',
  'dnn-inputs.7',
  'dnn-onnx.7',
  'dnn-opencl.7',
  'dnn-operators.7',
  'dnn-pipecnn.7',
  'dnn-rtl.7',
  'dnn-tools.7',
  'libdnn.3',
]
foreach tool : tools
  pages += 'dnn-@0@.1'.format(tool)
endforeach
foreach page : pages
  custom_target(
    page,
    input: page + '.scd',
    output: page,
    command: scdoc,
    feed: true,
    capture: true,
    install: true,
    install_dir: get_option('mandir') / 'man' + page.split('.')[1],
  )
endforeach
