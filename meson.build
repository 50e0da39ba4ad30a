project(
  'dnn-tools',
  'c',
  version: '0.2.0',
  meson_version: '>=1.0',
  default_options: ['c_std=c11', 'buildtype=release', 'warning_level=3', 'default_library=static'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DDNN_VERSION="@0@"'.format(meson.project_version()),
  '-ffp-contract=off', # results must not depend on where the compiler fuses
  '-fno-math-errno',
  '-Wformat=2',
  '-Wmissing-prototypes',
  '-Wshadow',
  '-Wstrict-prototypes',
  '-Wvla',
  '-Wno-missing-field-initializers', # tables and options leave out what is zero
  cc.get_supported_arguments('-Wno-format-truncation'), # long messages are cut on purpose
  language: 'c',
)

public_headers = include_directories('include')
install_subdir('include/dnn', install_dir: get_option('includedir'))

subdir('lib')
subdir('cmd')
subdir('man')
subdir('tests')

# The library is static, so whoever links it needs its libraries too.
import('pkgconfig').generate(
  name: 'dnn',
  description: 'Fold, quantize, plan and run convolutional networks',
  libraries: [libdnn] + libraries,
)

# For scripts/bench, which builds it on the machine that it measures.
executable(
  'peak',
  'scripts/benchmarks/peak.c',
  c_args: cc.get_supported_arguments('-O3', '-march=native', '-ffp-contract=fast'),
  build_by_default: false,
)
