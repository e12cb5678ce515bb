package peer;

import com.helger.json.JsonObject;

final class Benchmark {
    /** Returns whether every message, those of the warm-up included, got a valid receipt. */
    static boolean run(Sender sender, int warmup, int count) {
        int failedInWarmup = failures(sender, warmup);
        // Lets the caller start measuring the receiver.
        IO.println(new JsonObject().add("warm", warmup).getAsJsonString());
        long cpuStart = cpuNanos();
        long start = System.nanoTime();
        int failed = failures(sender, count);
        long wall = System.nanoTime() - start;
        long cpu = cpuNanos() - cpuStart;
        IO.println(new JsonObject()
            .add("sent", count)
            .add("failed", failed)
            .add("seconds", wall / 1e9)
            .add("cpu_seconds", cpu / 1e9)
            .getAsJsonString());
        return failedInWarmup + failed == 0;
    }

    private static int failures(Sender sender, int count) {
        int failed = 0;
        for (int i = 0; i < count; i++) {
            if (!sender.send().isDelivered()) {
                failed++;
            }
        }
        return failed;
    }

    private static long cpuNanos() {
        return ProcessHandle.current().info().totalCpuDuration().orElseThrow().toNanos();
    }
}
