install_data('graft.bash', rename: 'graft',
  install_dir: get_option('datadir') / 'bash-completion/completions')

# Debian's zsh looks in site-functions only under /usr/local.
zsh_folder = get_option('prefix') == '/usr' ? 'vendor-completions' : 'site-functions'
install_data('_graft', install_dir: get_option('datadir') / 'zsh' / zsh_folder)
