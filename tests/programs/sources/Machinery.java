import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collections;
import java.util.concurrent.Callable;
import java.util.concurrent.Executors;
import java.util.concurrent.locks.LockSupport;

/** Exercises the JVM itself. The argument names the file that standard output goes to. */
public class Machinery {
    static final int THREADS = 8;

    static void report(String what, Object result) {
        // The newline ends any line that the thread dump has begun.
        System.out.println("\nresult: " + what + " " + result);
    }

    static void reportFromThreads(String what, Callable<Long> task) throws Exception {
        var pool = Executors.newFixedThreadPool(THREADS);
        long total = 0;
        for (var result : pool.invokeAll(Collections.nCopies(THREADS, task)))
            total += result.get();
        pool.shutdown();
        report(what, total);
    }

    static long churn() {
        int[][] live = new int[4096][];
        long sum = 0;
        for (int i = 0; i < 200_000; i++) {
            int slot = i % live.length;
            sum += live[slot] == null ? 0 : live[slot][0];
            live[slot] = new int[64];
            live[slot][0] = i;
        }
        return sum;
    }

    static int recurse(int depth) {
        return recurse(depth + 1) + 1;
    }

    static long overflow() {
        long caught = 0;
        for (int i = 0; i < 5; i++) {
            try {
                recurse(0);
            } catch (StackOverflowError expected) {
                caught++;
            }
        }
        return caught;
    }

    /** Compiled code leaves a rare null to SIGSEGV, whose handler edits the thread's context. */
    static long dereference() {
        String[] words = {"word", null};
        long sum = 0;
        for (int i = 1; i <= 2_000_000; i++) {
            try {
                sum += words[i % 500_000 == 0 ? 1 : 0].length();
            } catch (NullPointerException expected) {
                sum += 1_000_000_000;
            }
        }
        return sum;
    }

    static void signalSelf(String name) throws Exception {
        String pid = Long.toString(ProcessHandle.current().pid());
        new ProcessBuilder("kill", "-" + name, pid).start().waitFor();
    }

    static void sleepForever() {
        for (;;)
            LockSupport.park();
    }

    public static void main(String[] arguments) throws Exception {
        new Thread(Machinery::sleepForever, "sleeper").start();
        reportFromThreads("churn", Machinery::churn);
        report("collected", ManagementFactory.getGarbageCollectorMXBeans().stream()
                                .anyMatch(collector -> collector.getCollectionCount() > 0));
        reportFromThreads("overflows", Machinery::overflow);
        reportFromThreads("nulls", Machinery::dereference);

        signalSelf("QUIT");
        while (!Files.readString(Path.of(arguments[0])).contains("JNI global refs"))
            Thread.sleep(20);
        Runtime.getRuntime().addShutdownHook(new Thread(() -> report("hook", "ran")));
        signalSelf("TERM");
    }
}
