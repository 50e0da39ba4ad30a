private_headers = [public_headers, include_directories('.')]
libraries = [
  cc.find_library('m'),
  dependency('jansson'),
  dependency('libjpeg'),
  dependency('libpng'),
  dependency('libprotobuf-c'),
  dependency('threads'),
]

# Each folder adds its files to `sources`, and what needs flags of its own to `parts`.
sources = []
parts = []
foreach folder : ['base', 'tensor', 'graph', 'ops', 'formats', 'fold', 'lower', 'plan', 'cpu', 'run',
                  'quant', 'decode', 'report', 'api']
  subdir(folder)
endforeach

libdnn = static_library(
  'dnn',
  sources,
  link_whole: parts,
  include_directories: private_headers,
  dependencies: libraries,
  install: true,
)
dnn = declare_dependency(link_with: libdnn, include_directories: public_headers, dependencies: libraries)
