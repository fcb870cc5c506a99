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
  'arch/common_forms',
  'arch/evidence',
  'arch/exits',
  'arch/go_runtime',
  'arch/patch',
  'arch/patch_property',
  'arch/relocate',
  'arch/resident',
  'image/address',
  'image/image',
  'plan/plan',
  'match/normalize',
  'expr/syntax',
  'base/map',
  'abi/calls',
  'abi/cost',
  'agent/evaluate',
  'agent/softfloat',
  'arch/stub_values',
  'consumer/address_scan',
  'consumer/call_filter',
  'consumer/clock_sync',
  'consumer/event_copy',
  'consumer/goroutine_filter',
  'consumer/pointer_names',
  'consumer/thread_buffer',
  'session/thread_filter',
]

# The functions that a test replaces with its own __wrap_NAME.
wrapped = {'consumer/clock_sync': ['host_read_counter', 'clock_gettime', 'nanosleep']}

# graft builds without cmocka, but then its tests must not seem to pass.
cmocka = dependency('cmocka', required: false)
if not cmocka.found()
  test('cmocka is missing', find_program('sh'), args: ['-c',
    'echo "The unit tests need cmocka: install libcmocka-dev, then run: $0" >&2; exit 1',
    'meson setup --reconfigure ' + meson.project_build_root()])
  subdir_done()
endif

foreach name : unit_tests
  link_args = []
  foreach function : wrapped.get(name, [])
    link_args += '-Wl,--wrap=' + function
  endforeach
  test(name, executable(name.underscorify(), name + '.c',
    c_args: strict, link_args: link_args, include_directories: agent_includes,
    dependencies: libraries + cmocka, link_with: [core, agent_objects], build_by_default: false),
    env: {'GRAFT_SHADOW_STACKS': 'off'}, timeout: 120)
endforeach
