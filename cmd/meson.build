cli_sources = files(
  'common/advice.c',
  'common/backend.c',
  'common/budget.c',
  'common/cli.c',
  'common/files.c',
  'common/model.c',
  'common/progress.c',
)
cli = static_library('cli', cli_sources, include_directories: public_headers)

tools = ['decode', 'diff', 'emit', 'fold', 'info', 'plan', 'profile', 'quantize', 'run']
foreach tool : tools
  executable('dnn-' + tool, 'dnn-@0@.c'.format(tool), link_with: cli, dependencies: dnn, install: true)
  install_data(
    'completion.bash',
    rename: 'dnn-' + tool,
    install_dir: get_option('datadir') / 'bash-completion' / 'completions',
  )
  install_data(
    'completion.fish',
    rename: 'dnn-@0@.fish'.format(tool),
    install_dir: get_option('datadir') / 'fish' / 'vendor_completions.d',
  )
endforeach
install_data(
  'completion.zsh',
  rename: '_dnn-tools',
  install_dir: get_option('datadir') / 'zsh' / 'site-functions',
)
