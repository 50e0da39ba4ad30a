sources += files('compile.c', 'memories.c')

subdir('cpu')
subdir('opencl')
subdir('c')
