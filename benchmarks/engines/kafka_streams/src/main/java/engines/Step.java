package engines;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.JsonNode;
import java.nio.ByteBuffer;
import java.time.Instant;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import org.apache.avro.generic.GenericData;
import org.apache.avro.generic.GenericRecord;
import org.apache.avro.generic.GenericRecordBuilder;
import org.apache.avro.util.Utf8;
import org.apache.kafka.common.utils.Bytes;
import org.apache.kafka.streams.processor.api.ContextualProcessor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;

/** What step.py does. Times are Avro's microseconds. */
final class Step extends ContextualProcessor<String, byte[], String, byte[]> {
    static final String STATE = "state", DEADLINES = "deadlines", EVENTS = "events", OUTBOX = "outbox";
    private static final Utf8 ANSWER = new Utf8("answer"), APERAK = new Utf8("APERAK 312");
    private static final byte[] ARMED = {1};
    private static final HexFormat HEX = HexFormat.of().withUpperCase();
    private static final DateTimeFormatter EDIFACT = DateTimeFormatter.ofPattern("uuuuMMddHHmm").withZone(ZoneOffset.UTC);

    private final Wire commands, streams, seen, taken, counted, outgoing;
    private final GenericData.Record initial;
    private final String[] aperak;
    private final String formatVersion;
    private final long window;
    private KeyValueStore<Bytes, byte[]> state, deadlines;

    Step(JsonNode job) {
        commands = new Wire(job, "Command");
        streams = new Wire(job, "Stream");
        seen = new Wire(job, "Seen");
        taken = new Wire(job, "Taken");
        counted = new Wire(job, "Counted");
        outgoing = new Wire(job, "Outgoing");
        initial = new GenericRecordBuilder(streams.schema)
                .set("workflow", "supplying")
                .set("version", 1L)
                .set("body", new GenericRecordBuilder(streams.field("body")).build())
                .build();
        aperak = job.get("aperak").asText().split("%s", -1);
        formatVersion = job.get("format_version").asText();
        window = job.get("window_micros").asLong();
    }

    @Override
    public void init(ProcessorContext<String, byte[]> context) {
        super.init(context);
        state = context.getStateStore(STATE);
        deadlines = context.getStateStore(DEADLINES);
    }

    @Override
    public void process(Record<String, byte[]> record) {
        var command = commands.decode(record.value());
        var origin = (GenericRecord) command.get("origin");
        var key = row(record.key());
        var stored = state.get(key);
        var stream = stored == null ? new GenericData.Record(initial, false) : streams.decode(stored);
        if (isRepeat(record.key(), command, origin, stream)) {
            acknowledge(record, origin, null);
            return;
        }

        long due = (long) command.get("at") + window;
        if (((Map<?, ?>) stream.get("deadlines")).get(ANSWER) instanceof Long previous) {
            // Unlike `delete`, this does not read the row first.
            deadlines.put(timer(previous, key), null);
        }
        deadlines.put(timer(due, key), ARMED);
        stream.put("deadlines", Map.of(ANSWER, due));

        var order = (GenericRecord) command.get("body");
        long prognose = (long) ((GenericRecord) stream.get("body")).get("prognose") + (long) order.get("prognose");
        var first = event(taken, "taken", command, stream, due);
        first.put("received", origin.get("name"));
        first.put("sent", List.of(APERAK));
        ((GenericRecord) first.get("body")).put("order", order);
        context().forward(record.withValue(taken.encode(first)), EVENTS);
        var second = event(counted, "counted", command, stream, due);
        ((GenericRecord) second.get("body")).put("prognose", prognose);
        context().forward(record.withValue(counted.encode(second)), EVENTS);

        var supply = new GenericData.Record(streams.field("body"));
        supply.put("status", "counted");
        supply.put("order", order);
        supply.put("prognose", prognose);
        stream.put("body", supply);
        state.put(key, streams.encode(stream));
        acknowledge(record, origin, record.key());
    }

    /** If it is none, the Vorgang is noted as seen. */
    private boolean isRepeat(String key, GenericRecord command, GenericRecord origin, GenericRecord stream) {
        Object digest = origin.get("digest"), first;
        if (command.get("opens") != null) {
            first = stream.get("digest");
            stream.put("digest", digest);
        } else {
            var note = new GenericData.Record(seen.schema);
            note.put("digest", digest);
            var before = state.putIfAbsent(row(key + origin.get("number")), seen.encode(note));
            first = before == null ? null : seen.decode(before).get("digest");
        }
        if (first != null && !first.equals(digest)) {
            throw new IllegalStateException("the number " + origin.get("number") + " was already used for other content");
        }
        return first != null;
    }

    /** The stream's next one, with an empty body. */
    private GenericRecord event(Wire wire, String status, GenericRecord command, GenericRecord stream, long due) {
        stream.put("sequence", (long) stream.get("sequence") + 1);
        var event = new GenericData.Record(wire.schema);
        event.put("sequence", stream.get("sequence"));
        event.put("workflow", stream.get("workflow"));
        event.put("version", stream.get("version"));
        event.put("format_version", formatVersion);
        event.put("tenant", "default");
        event.put("at", command.get("at"));
        event.put("cause", command.get("cause"));
        event.put("traceparent", command.get("traceparent"));
        event.put("status", status);
        event.put("location", ((GenericRecord) command.get("body")).get("malo"));
        event.put("due", due);
        event.put("unacknowledged", false);
        event.put("undelivered", false);
        event.put("author", command.get("author"));
        event.put("sent", List.of());
        event.put("body", new GenericData.Record(wire.field("body")));
        return event;
    }

    private void acknowledge(Record<String, byte[]> record, GenericRecord origin, String process) {
        var parties = record.key().split("\\.", 3);
        var digest = (ByteBuffer) origin.get("digest");
        Object[] values = {
            HEX.formatHex(digest.array(), digest.position(), digest.limit()),
            EDIFACT.format(Instant.ofEpochMilli(context().currentSystemTimeMs())),
            origin.get("interchange"),
            EDIFACT.format(Instant.ofEpochMilli((long) origin.get("prepared") / 1000)),
            origin.get("document"),
            origin.get("vorgang"),
            parties[0],
            parties[1],
        };
        var text = new StringBuilder(256).append(aperak[0]);
        for (int index = 0; index < values.length; index++) {
            text.append(values[index]).append(aperak[index + 1]);
        }
        var member = new GenericData.Record(outgoing.field("members").getElementType());
        member.put("name", APERAK);
        member.put("due", origin.get("due"));
        member.put("process", process);
        var message = new GenericData.Record(outgoing.schema);
        message.put("members", List.of(member));
        message.put("text", text.toString());
        message.put("application", "");
        var queue = parties[0] + "." + parties[1];
        context().forward(new Record<>(queue, outgoing.encode(message), record.timestamp()), OUTBOX);
    }

    private static Bytes row(String key) {
        return Bytes.wrap(key.getBytes(UTF_8));
    }

    private static Bytes timer(long due, Bytes key) {
        return Bytes.wrap(ByteBuffer.allocate(Long.BYTES + key.get().length).putLong(due).put(key.get()).array());
    }
}
