project('graft', 'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>= 1.0',
  default_options: ['c_std=gnu11', 'buildtype=debugoptimized', 'warning_level=2'],
)

cc = meson.get_compiler('c')
add_project_arguments('-D_GNU_SOURCE', '-DGRAFT_VERSION="@0@"'.format(meson.project_version()),
  language: 'c')
strict = ['-Wconversion', '-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes']
strict += get_option('werror') ? ['-Werror'] : [] # also for what Meson does not compile itself
includes = include_directories('src')

# Each folder adds its files to `sources`, and the libraries that it needs to `libraries`.
sources = []
libraries = [dependency('threads')]
foreach folder : ['base', 'event', 'image', 'types', 'libc', 'arch', 'agent', 'ust_provider', 'match',
                  'args', 'expr', 'plan', 'process', 'kernel', 'sinks', 'lttng', 'reader', 'views',
                  'consumer', 'inject', 'session', 'control', 'lttng_session', 'shim', 'cli']
  subdir('src' / folder)
endforeach

core = static_library('graft', sources,
  c_args: strict, include_directories: includes, dependencies: libraries)
graft = executable('graft', 'src/cli/main.c',
  c_args: strict, include_directories: includes, dependencies: libraries, link_with: core,
  install: true)

subdir('completions')
subdir('docs/man')
subdir('tests/fuzz')
subdir('tests/unit')
