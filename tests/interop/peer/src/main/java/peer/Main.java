package peer;

import module java.base;

final class Main {
    private static final String USAGE = """
        usage: serve PKI OWN_ID PARTNER_ID [INBOX_DIR]
               send PKI OWN_ID PARTNER_ID URL KIND [FILE] [--count N] [--warmup N]
        KIND:  message, test, request-switch, confirm-switch""";

    // Exits explicitly because phase4's scheduler thread would keep the process alive.
    static void main(String[] args) {
        try {
            System.exit(run(new ArrayList<>(List.of(args))) ? 0 : 1);
        } catch (IllegalArgumentException e) {
            System.err.println(e.getMessage() + "\n" + USAGE);
        } catch (Throwable e) {
            e.printStackTrace();
        }
        System.exit(2);
    }

    private static boolean run(List<String> args) throws Exception {
        var count = takeOption(args, "--count");
        var warmup = takeOption(args, "--warmup");
        boolean serve = (args.size() == 4 || args.size() == 5) && args.getFirst().equals("serve");
        boolean send = (args.size() == 6 || args.size() == 7) && args.getFirst().equals("send");
        if (!serve && !send) {
            throw new IllegalArgumentException("wrong arguments");
        }

        Phase4.start();
        var pki = new Pki(Path.of(args.get(1)));
        String own = args.get(2);
        String partner = args.get(3);
        if (serve) {
            new Server(pki, own, partner, new Inbox(optionalPath(args, 4))).serveUntilStdinCloses();
            return true;
        }
        var kind = Kind.named(args.get(5));
        var payload = Payload.of(kind, optionalPath(args, 6));
        var sender = new Sender(pki, own, partner, args.get(4), kind, payload);
        if (count.isPresent()) {
            return Benchmark.run(sender, warmup.orElse(0), count.getAsInt());
        }
        var outcome = sender.send();
        IO.println(outcome.asJson().getAsJsonString());
        return outcome.isDelivered();
    }

    private static OptionalInt takeOption(List<String> args, String name) {
        int at = args.indexOf(name);
        if (at < 0) {
            return OptionalInt.empty();
        }
        args.remove(at);
        if (at == args.size()) {
            throw new IllegalArgumentException(name + " needs a number");
        }
        return OptionalInt.of(Integer.parseUnsignedInt(args.remove(at)));
    }

    private static Path optionalPath(List<String> args, int index) {
        return index < args.size() ? Path.of(args.get(index)) : null;
    }
}
