import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Executors;
import java.util.stream.LongStream;

/** Passes a token round a ring of threads, each of which also counts under one monitor. */
public class Ring {
    static final int THREADS = 200;
    static final int LAPS = 100;
    static int visits;

    static synchronized void visit() {
        visits++;
    }

    public static void main(String[] arguments) throws Exception {
        List<BlockingQueue<Long>> queues = new ArrayList<>();
        for (int i = 0; i <= THREADS; i++)
            queues.add(new ArrayBlockingQueue<>(1));
        var pool = Executors.newCachedThreadPool();
        for (int i = 0; i < THREADS; i++) {
            int place = i;
            pool.submit(() -> {
                for (;;) {
                    long token = queues.get(place).take();
                    visit();
                    queues.get(place + 1).put(token * 31 + place);
                }
            });
        }
        long token = 1;
        for (int lap = 0; lap < LAPS; lap++) {
            queues.get(0).put(token);
            token = queues.get(THREADS).take();
        }
        pool.shutdownNow();
        System.out.println("token " + token + " visits " + visits);
        System.out.println(LongStream.range(0, 20_000_000).parallel().map(n -> n * n % 7).sum());
    }
}
