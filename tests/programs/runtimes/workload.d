// A conservative collector that stops threads by signal, exceptions with stack traces, fibers,
// and callbacks from C.
import core.memory : GC;
import core.stdc.stdlib : qsort;
import core.thread : Fiber, Thread;
import std.conv : to;
import std.file : exists;
import std.stdio : stdout, writeln;

long deep(int depth, long delegate() atBottom) {
    if (depth == 0) return atBottom();
    auto held = depth.to!string.dup;
    return deep(depth - 1, atBottom) + held.to!long;
}

long collected(int depth) {
    return deep(depth, delegate long() { GC.collect(); return 0; });
}

long exceptions() {
    long length;
    foreach (depth; 0 .. 10) {
        try {
            deep(depth, delegate long() { throw new Exception("thrown"); });
        } catch (Exception thrown) {
            length += thrown.msg.length + (thrown.info !is null);
        }
    }
    return length;
}

long fibers() {
    long sum;
    Fiber[10] all;
    foreach (ref fiber; all) {
        fiber = new Fiber({
            const result = deep(10, delegate long() { Fiber.yield(); return 1; });
            sum += result;
        }, 64 << 10);
        fiber.call();
    }
    GC.collect();
    foreach (fiber; all) fiber.call();
    return sum;
}

extern (C) int compare(const void* a, const void* b) {
    return *cast(const int*) a - *cast(const int*) b;
}

long callbacks() {
    auto numbers = new int[200];
    foreach (i, ref number; numbers) number = i * 7919 % 1009;
    qsort(numbers.ptr, numbers.length, int.sizeof, &compare);
    return numbers[100];
}

void main(string[] arguments) {
    for (int rounds = arguments[1].to!int; rounds > 0 && !exists("stop"); rounds--) {
        long theirs;
        auto other = new Thread({ theirs = collected(500); }).start();
        auto ours = [collected(1000), exceptions(), fibers(), callbacks()];
        other.join();
        writeln(ours ~ theirs);
        stdout.flush();
    }
}
