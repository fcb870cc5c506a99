// Compiled code and deoptimisation, safepoints, collections that walk deep stacks, exceptions from
// SIGSEGV and from stack overflow, threads, and calls that the JVM makes back into Java.
import java.io.File;
import java.util.concurrent.FutureTask;
import java.util.function.IntSupplier;
import java.util.function.IntUnaryOperator;

public class Workload {
    static int deep(int depth, IntSupplier atBottom) {
        if (depth == 0) return atBottom.getAsInt();
        String held = Integer.toString(depth);
        return deep(depth - 1, atBottom) + held.length();
    }

    static int collect() {
        System.gc();
        return 0;
    }

    static int fold(IntUnaryOperator step) {
        int value = 1;
        for (int i = 0; i < 200_000; i++) value = step.applyAsInt(value) % 1009;
        return value;
    }

    static int deoptimised() {
        int sum = fold(x -> x * 7) + fold(x -> x + 3) + fold(x -> x * x + 1);
        try {
            return fold(null);
        } catch (NullPointerException expected) {
            return sum;
        }
    }

    static int frames() {
        return new Throwable().getStackTrace().length;
    }

    static int endless() {
        return endless() + 1;
    }

    static int overflow() {
        try {
            return endless();
        } catch (StackOverflowError thrown) {
            return thrown.getStackTrace().length;
        }
    }

    static long walked() {
        return StackWalker.getInstance().walk(frames -> frames.count());
    }

    public static void main(String[] arguments) throws Exception {
        for (int rounds = Integer.parseInt(arguments[0]); rounds > 0; rounds--) {
            var other = new FutureTask<>(() -> deoptimised() + overflow());
            new Thread(null, other, "other", 256 << 10).start();
            System.out.println(deep(1000, Workload::collect) + " " + deep(50, Workload::frames)
                               + " " + deep(50, () -> (int) walked()) + " " + other.get());
            if (new File("stop").exists()) break;
        }
    }
}
