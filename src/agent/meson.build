# The agent is built apart: it sees only itself, its arch folder and abi/, and links with nothing.
agent_arch = '..' / 'arch' / host_machine.cpu_family() / 'agent'
agent_includes = [includes, include_directories(agent_arch)]
agent_flags = strict + [
  '-O2', '-ffreestanding', '-fPIE', '-fvisibility=hidden', '-fno-sanitize=all', '-fno-lto',
  '-fno-stack-protector', '-fasynchronous-unwind-tables', '-fno-strict-aliasing',
  '-U_FORTIFY_SOURCE', '-mgeneral-regs-only',
] + cc.get_supported_arguments('-fno-tree-loop-distribute-patterns', '-fcf-protection=none')

agent_sources = files(
  'access.c',
  'actions.c',
  'backtrace.c',
  'backtrace_memo.c',
  'buffer.c',
  'called_from.c',
  'capture.c',
  'cfi.c',
  'code_watch.c',
  'copies.c',
  'cost.c',
  'detour.c',
  'emit.c',
  'evaluate.c',
  'fetch.c',
  'frame_rule.c',
  'frame_step.c',
  'goroutine.c',
  'heap.c',
  'heap_watch.c',
  'hit.c',
  'hooks.c',
  'keyed_spans.c',
  'leaving.c',
  'mlock.c',
  'nested_spans.c',
  'open_calls.c',
  'open_spans.c',
  'provider.c',
  'provider_hit.c',
  'records.c',
  'request.c',
  'restart.c',
  'runtime.c',
  'scope.c',
  'scope_thread.c',
  'softfloat.c',
  'spans.c',
  'spare_stack.c',
  'thread.c',
  'thread_identity.c',
  'thunk.c',
  'unwinding.c',
  'withdrawal.c',
  agent_arch / 'heap_copy.S',
  agent_arch / 'outside.S',
)

agent_objects = static_library('agent', agent_sources, 'start.c', agent_arch / 'entry.S',
  c_args: agent_flags, include_directories: agent_includes, pic: false)
agent_elf = custom_target('agent.elf', input: ['agent.ld', agent_objects], output: 'agent.elf',
  command: [find_program('ld'), '--no-undefined', '--entry=0', '--eh-frame-hdr', '-static',
            '-T', '@INPUT0@', '--whole-archive', '@INPUT1@', '-o', '@OUTPUT@'])
agent_code = custom_target('agent.bin', input: agent_elf, output: 'agent.bin',
  command: [find_program('objcopy'), '-O', 'binary', '@INPUT@', '@OUTPUT@'])
sources += custom_target('agent_code.c', input: ['embed.sh', agent_code], output: 'agent_code.c',
  command: ['sh', '@INPUT0@', 'agent_code', '@INPUT1@'], capture: true)
