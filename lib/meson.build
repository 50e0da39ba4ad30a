private_headers = [public_headers, include_directories('.')]
linking = get_option('self_contained') ? {'static': true} : {}
libraries = [
  cc.find_library('m'),
  dependency('jansson', kwargs: linking),
  dependency('libjpeg', kwargs: linking),
  dependency('libpng', kwargs: linking),
  dependency('libprotobuf-c', kwargs: linking),
  dependency('threads'),
]

# Embeds text files: `sources += embed.process('FILE')` makes FILE.inc, the bytes with a comma after
# each, to be included in the initializer of an array.
embed = generator(
  find_program('sh'),
  arguments: ['-c', 'od -An -v -td1 "$0" | sed "s/[0-9][0-9]*/&,/g"', '@INPUT@'],
  output: '@PLAINNAME@.inc',
  capture: true,
)

# Each folder adds its files to `sources`, and what needs flags of its own to `parts`.
sources = []
parts = []
foreach folder : ['base', 'tensor', 'io', 'graph', 'import', 'fold', 'program', 'ops', 'lower', 'plan',
                  'backends', 'export', 'run', 'quant', 'profile',
                  'decode', 'report', 'info', 'trade', 'api']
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
