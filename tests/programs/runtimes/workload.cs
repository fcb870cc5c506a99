// JIT trampolines, a collector that stops threads, exceptions from SIGSEGV, stack traces,
// iterators, and callbacks from native code.
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.IO;
using System.Runtime.InteropServices;
using System.Threading;

static class Workload {
    delegate int Comparison(ref int a, ref int b);

    [DllImport("libc.so.6")]
    static extern void qsort([In, Out] int[] items, IntPtr count, IntPtr size, Comparison compare);

    static int Deep(int depth, Func<int> atBottom) {
        if (depth == 0) return atBottom();
        string held = depth.ToString();
        return Deep(depth - 1, atBottom) + held.Length;
    }

    static int Collect() {
        GC.Collect();
        return 0;
    }

    static int Exceptions() {
        int frames = 0;
        string missing = null;
        for (int depth = 1; depth <= 10; depth++) {
            try {
                Deep(depth, () => missing.Length);
            } catch (NullReferenceException thrown) {
                frames += new StackTrace(thrown).FrameCount;
            }
        }
        return frames;
    }

    static IEnumerable<int> Numbers() {
        for (int i = 0; i < 200; i++) yield return i * 7919 % 1009;
    }

    static int Callbacks() {
        int[] numbers = new List<int>(Numbers()).ToArray();
        qsort(numbers, (IntPtr)numbers.Length, (IntPtr)4, (ref int a, ref int b) => a - b);
        return numbers[100];
    }

    static void Main(string[] arguments) {
        for (int rounds = int.Parse(arguments[0]); rounds > 0 && !File.Exists("stop"); rounds--) {
            int theirs = 0;
            var other = new Thread(() => theirs = Deep(500, Collect) + Exceptions());
            other.Start();
            string ours = $"{Deep(1000, Collect)} {Exceptions()} {Callbacks()}";
            other.Join();
            Console.WriteLine($"{ours} {theirs}");
        }
    }
}
