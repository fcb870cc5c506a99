# One program for each file. The folders mirror src/.
unit_tests = [
  'reader/foreign',
  'reader/pairing',
  'reader/threads',
  'sinks/ctf',
  'views/text',
  'args/values',
  'types/demangle',
  'types/mangled',
  'arch/analysis',
  'arch/evidence',
  'arch/exits',
  'arch/go_runtime',
  'arch/patch',
  'arch/patch_property',
  'arch/relocate',
  'arch/resident',
  'image/image',
  'plan/plan',
  'match/normalize',
  'expr/syntax',
]

cmocka = dependency('cmocka', required: false)
foreach name : cmocka.found() ? unit_tests : []
  test(name, executable(name.underscorify(), name + '.c',
    c_args: strict, include_directories: includes, dependencies: libraries + cmocka,
    link_with: core, build_by_default: false), env: {'GRAFT_SHADOW_STACKS': 'off'},
    timeout: 120)
endforeach
