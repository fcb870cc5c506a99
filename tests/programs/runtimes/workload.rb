# A conservative collector over deep C stacks, exceptions through longjmp, fibers, continuations
# that copy the stack, threads, and callbacks from sort.
$VERBOSE = nil
require "continuation"

def deep(depth, &at_bottom)
  return at_bottom.call if depth.zero?
  held = depth.to_s
  [depth - 1].map { |less| deep(less, &at_bottom) }.first + held.size
end

def exceptions
  (1..20).sum do |depth|
    deep(depth) { [2, 1].sort { raise "thrown" } }
  rescue RuntimeError => e
    e.backtrace.size
  end
end

def fibers
  all = Array.new(10) { |i| Fiber.new { deep(10) { Fiber.yield(i) } } }
  all.sum(&:resume) + all.drop(2).sum { |fiber| fiber.resume(1) }
end

def continuations
  again = nil
  passes = 0
  sum = deep(10) { callcc { |continuation| again = continuation; 0 } }
  again.call(passes) if (passes += 1) < 5
  sum
end

def threads
  Array.new(3) { |i| Thread.new { deep(30) { Thread.pass; i } } }.sum(&:value)
end

def callbacks
  numbers = (1..200).map { |i| i * 7919 % 1009 }.sort { |a, b| a <=> b }
  numbers.join(" ").gsub(/\d+/) { |digits| digits.to_i * 2 }.sum
end

$stdout.sync = true
Integer(ARGV[0]).times do
  puts [deep(200) { GC.start; 0 }, exceptions, fibers, continuations, threads, callbacks].join(" ")
  break if File.exist?("stop")
end
