import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;

/** java Ring THREADS: a token that counts its hand-overs goes round a ring of blocking queues. */
public final class Ring {
    private static final long LAST_TOKEN = -1;
    // The compiler needs the warm-up.
    private static final long WARM_UP_NANOS = 300_000_000;

    private static void relay(BlockingQueue<Long> inbox, BlockingQueue<Long> outbox) {
        try {
            for (long token; (token = inbox.take()) != LAST_TOKEN;)
                outbox.put(token + 1);
            outbox.put(LAST_TOKEN);
        } catch (InterruptedException unexpected) {
            throw new IllegalStateException(unexpected);
        }
    }

    private static double timeLaps(List<BlockingQueue<Long>> queues, long nanos)
            throws InterruptedException {
        long start = System.nanoTime(), elapsed, handOvers = 0;
        do {
            queues.get(1).put(handOvers + 1);
            handOvers += queues.size();
            if (queues.get(0).take() != handOvers) {
                System.err.println("wrong result: the token miscounted");
                System.exit(1);
            }
            elapsed = System.nanoTime() - start;
        } while (elapsed < nanos);
        return (double) elapsed / handOvers;
    }

    public static void main(String[] arguments) throws InterruptedException {
        int threads = Integer.parseInt(arguments[0]);
        long window = Long.parseLong(System.getenv().getOrDefault("WORKLOAD_MS", "200"));
        List<BlockingQueue<Long>> queues = new ArrayList<>();
        for (int i = 0; i < threads; i++)
            queues.add(new ArrayBlockingQueue<>(1));
        for (int i = 1; i < threads; i++) {
            BlockingQueue<Long> inbox = queues.get(i), outbox = queues.get((i + 1) % threads);
            new Thread(() -> relay(inbox, outbox)).start();
        }
        timeLaps(queues, WARM_UP_NANOS);
        long cost = Math.round(timeLaps(queues, window * 1_000_000));
        queues.get(1).put(LAST_TOKEN);
        System.out.println("time: " + cost + " ns per hand-over");
    }
}
