sources += files(
  'firmware.c',
  'pipecnn/check.c',
  'pipecnn/config.c',
  'pipecnn/designs.c',
  'pipecnn/fit.c',
  'pipecnn/lay_out.c',
  'pipecnn/read.c',
  'pipecnn/run.c',
  'pipecnn/write.c',
  'sample.c',
  'trial.c',
)
