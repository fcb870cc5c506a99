# The provider is kept inside graft, and loaded from memory: any process can have it, whatever its
# user or its root folder. Without LTTng-UST it is empty.
lttng_ust = dependency('lttng-ust', version: '>= 2.13', required: get_option('lttng'))
provider_file = '/dev/null'
if lttng_ust.found()
  provider_file = custom_target('provider.so', output: 'provider.bin',
    input: ['describe.c', 'descriptors.c', 'emit.c', 'host_compat.c', 'library.c',
            'thread_exit.c', '../agent/spare_stack.c', agent_arch / 'outside.S'],
    depend_files: ['library.h', 'rcu.h', 'tracepoints.h', '../abi/provider.h',
                   '../abi/tracepoints.h', '../agent/spare_stack.h', '../agent/runtime.h',
                   agent_arch / 'cpu.h'],
    command: [cc.cmd_array(), strict, '-Wall', '-Wextra', '-std=gnu11', '-O2', '-s',
              '-D_GNU_SOURCE', '-I' + meson.project_source_root() / 'src',
              '-I' + meson.current_source_dir() / agent_arch,
              '-I' + lttng_ust.get_variable('includedir'), '-L' + lttng_ust.get_variable('libdir'),
              '-shared', '-fPIC', '-fno-plt', '-fvisibility=hidden', '@INPUT@', '-o', '@OUTPUT@',
              '-Wl,-soname,libgraft-lttng.so.1,-z,now,-z,initfirst,-z,nodelete,-z,defs',
              '-llttng-ust', '-llttng-ust-common', '-llttng-ust-tracepoint'])
endif
sources += custom_target('provider_code.c', output: 'provider_code.c', capture: true,
  command: ['sh', files('../agent/embed.sh'), 'provider_code', provider_file])
