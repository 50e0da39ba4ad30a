sources += files('compile.c')

subdir('cpu')
subdir('opencl')
subdir('c')
