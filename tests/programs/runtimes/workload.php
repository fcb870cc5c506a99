<?php
// The tracing JIT and its side exits, the cycle collector, stack traces, fibers, generators, and
// callbacks from sort and from compiled regular expressions.

function deep(int $depth, callable $at_bottom): int {
    if ($depth == 0) return $at_bottom();
    $held = new stdClass;
    $held->self = $held;
    $held->name = "$depth";
    return array_map('deep', [$depth - 1], [$at_bottom])[0] + strlen($held->name);
}

function collect(): int {
    gc_collect_cycles();
    return 0;
}

function side_exits(): int {
    $sum = 0;
    for ($i = 1; $i <= 5000; $i++) {
        $value = $i % 97 ? $i : "$i.5";
        $sum += (int)($value * 2);
    }
    return $sum;
}

function exceptions(): int {
    $frames = 0;
    foreach (range(1, 20) as $depth) {
        try {
            deep($depth, fn() => throw new RuntimeException);
        } catch (RuntimeException $thrown) {
            $frames += count($thrown->getTrace());
        }
    }
    return $frames;
}

function fibers(): Generator {
    $fibers = array_map(fn() => new Fiber('deep'), range(1, 10));
    foreach ($fibers as $i => $fiber) yield $fiber->start(10, fn() => Fiber::suspend($i));
    foreach (array_slice($fibers, 2) as $i => $fiber) {
        $fiber->resume($i);
        yield $fiber->getReturn();
    }
}

function callbacks(): int {
    $numbers = array_map(fn($i) => $i * 7919 % 1009, range(1, 200));
    usort($numbers, fn($a, $b) => $a <=> $b);
    return crc32(preg_replace_callback('/\d+/', fn($found) => $found[0] * 2, join(' ', $numbers)));
}

if (!opcache_get_status()['jit']['on']) exit(1);
for ($round = 0; $round < $argv[1] && !file_exists('stop'); $round++) {
    echo join(' ', [deep(200, 'collect'), side_exits(), exceptions(), array_sum([...fibers()]),
                    callbacks()]), "\n";
}
