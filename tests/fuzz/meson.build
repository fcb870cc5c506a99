# One libFuzzer program for each file. They link only in the build that `make fuzz` sets up, and are
# declared in every build so that `make lint` sees them.
fuzz_targets = [
  'expressions',
  'formats',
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

foreach name : fuzz_targets
  executable(name, name + '.c', 'fuzz.c',
    c_args: strict, link_args: '-fsanitize=fuzzer', include_directories: includes,
    dependencies: libraries, link_with: core, build_by_default: false)
endforeach
