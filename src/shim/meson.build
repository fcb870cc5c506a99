sources += files(
  'build.c',
  'exports.c',
  'formats.c',
  'glue.c',
  'inlined.c',
  'mappings.c',
  'report.c',
  'setup.c',
  'shim.c',
  'spell.c',
  'structors.c',
  'symbols.c',
  'table.c',
)

# graft carries the sources of a shim, for --emit-source. A name without a suffix is a header and its
# C file.
runtime_parts = {
  'common': [
    'abi/agent.h', 'abi/calls.h', 'abi/cost.h', 'abi/tuning.h', 'abi/heap.h', 'abi/pool.h',
    'abi/program.h', 'abi/provider.h',
    'abi/records.h', 'abi/scope.h', 'abi/shim.h', 'abi/tracepoints.h', 'abi/triggers.h',
    'abi/value.h',
    'agent/backtrace', 'agent/capture', 'agent/cfi', 'agent/evaluate', 'agent/fetch', 'agent/runtime',
    'abi/backtrace.h', 'agent/backtrace_memo', 'agent/frame_rule', 'agent/frame_step',
    'agent/go_frames', 'agent/go_step',
    'agent/softfloat', 'agent/records', 'agent/spare_stack', 'agent/thread.h',
    'agent/thread_identity.h', 'agent/thunk.h', 'agent/withdrawal', 'agent/heap.h',
    'agent/restart.h', 'abi/callers.h', 'agent/called_from',
    'agent/format', 'agent/varargs', 'abi/varargs.h',
    'abi/walk.h', 'agent/evaluation.h', 'agent/walk', 'agent/capture_state.h',
    'agent/capture_value.c', 'agent/capture_varargs.c', 'agent/capture_variant.c',
    'agent/capture_walked.c',
    'shim/runtime/access.c', 'shim/runtime/binding', 'shim/runtime/call.c', 'shim/runtime/formatters.h',
    'shim/runtime/constructor.c', 'shim/runtime/free_record', 'shim/runtime/startup',
    'shim/runtime/loader', 'shim/runtime/output.h', 'shim/runtime/payload', 'shim/runtime/prelude.h',
    'shim/runtime/process', 'shim/runtime/system', 'shim/runtime/interposers', 'shim/runtime/weak',
    'shim/runtime/callers', 'shim/runtime/scratch.h', 'shim/runtime/unfinished',
    'shim/runtime/quick',
    'shim/runtime/clock.h', 'shim/runtime/folder.h', 'shim/runtime/stream.h', 'shim/runtime/writer.h',
    'abi/packet.h', 'abi/trace.h',
    'shim' / agent_arch / 'cpu.h', 'shim' / agent_arch / 'shim.S', 'shim' / agent_arch / 'shim_foreign.S',
    'shim' / agent_arch / 'shim_cpu.h', 'shim' / agent_arch / 'shim_layout.h',
  ],
  'ctf': ['shim/runtime/clock.c', 'shim/runtime/folder.c', 'shim/runtime/writer_pool', 'shim/runtime/stream.c',
          'shim/runtime/cost', 'shim/runtime/writer.c', 'shim/runtime/ctf_output.c'],
  'lttng': ['shim/runtime/provider.c'],
  'lttng_hosted': ['ust_provider/describe.c', 'ust_provider/emit.c', 'ust_provider/rcu.h',
                   'ust_provider/tracepoints.h', 'shim/runtime/ust'],
}
runtime_files = {}
foreach part, names : runtime_parts
  paths = []
  foreach name : names
    paths += name.endswith('.c') or name.endswith('.h') or name.endswith('.S') \
             ? files('..' / name) : files('..' / name + '.h', '..' / name + '.c')
  endforeach
  runtime_files += {part: paths}
endforeach
sources += custom_target('shim_runtime.c', output: 'shim_runtime.c', capture: true,
  command: ['sh', files('embed.sh'), meson.current_source_dir() / '..', runtime_files['common'],
            '--', runtime_files['ctf'], '--', runtime_files['lttng'],
            '--', runtime_files['lttng_hosted']])

# It carries them compiled as well, so that building a shim compiles only what was generated.
runtime_flags = ['-include', 'shim/runtime/prelude.h', '-ffunction-sections']
foreach flag : agent_flags
  runtime_flags += flag == '-fPIE' ? [] : flag
endforeach
archives = {}
foreach part : ['common', 'ctf', 'lttng']
  archives += {part: static_library('shim_' + part, runtime_files[part],
    c_args: runtime_flags, include_directories: agent_includes, pic: true)}
endforeach
prelinked = {'ctf': [archives['common'], archives['ctf']], 'lttng': []}
if lttng_ust.found()
  shim_ust = static_library('shim_ust', runtime_files['lttng_hosted'],
    c_args: strict + ['-O2', '-fvisibility=hidden', '-fno-sanitize=all', '-fno-lto'],
    include_directories: includes, dependencies: lttng_ust.partial_dependency(compile_args: true),
    pic: true)
  prelinked += {'lttng': [archives['common'], archives['lttng'], shim_ust]}
endif
foreach output, parts : prelinked
  name = 'runtime_for_' + output
  object = '/dev/null'
  if parts.length() > 0
    object = custom_target(name + '.bin', input: parts, output: name + '.bin',
      command: ['sh', files('prelink.sh'), find_program('ld'), find_program('objcopy'), '@OUTPUT@',
                '@INPUT@'])
  endif
  sources += custom_target(name + '.c', output: name + '.c', capture: true,
    command: ['sh', files('../agent/embed.sh'), name, object])
endforeach
