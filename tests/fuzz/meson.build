# One libFuzzer program for each file. They link only in the build that `make fuzz` sets up, and are
# declared in every build so that `make lint` sees them.
fuzz_targets = [
  'expressions',
  'formats',
  'go_dwarf',
  'go_runtime',
  'imports',
  'mini_debug_info',
  'packets',
  'scripts',
  'sdt_operands',
  'selectors',
  'spellings',
  'tallies',
  'traces',
  'whitelists',
]

# The agent's own build has no sanitizers, so a target compiles the readers that it needs.
fuzz_agent_sources = {
  'go_runtime': files('../../src/agent/cfi.c', '../../src/agent/go_frames.c'),
}

foreach name : fuzz_targets
  executable(name, name + '.c', 'fuzz.c', fuzz_agent_sources.get(name, []),
    c_args: strict, link_args: '-fsanitize=fuzzer', include_directories: agent_includes,
    dependencies: libraries, link_with: [core, agent_objects], build_by_default: false)
endforeach
