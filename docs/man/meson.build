if find_program('scdoc', required: false).found()
  custom_target('manuals', input: 'graft.1.scd', output: 'man1',
    command: [find_program('../../scripts/make-manuals'), graft, '@INPUT@', '@OUTPUT@'],
    install: true, install_dir: get_option('mandir'))
endif
