package engines;

import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.File;
import java.io.IOException;
import java.util.Properties;
import org.apache.kafka.clients.producer.ProducerConfig;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.common.utils.Bytes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.StoreBuilder;
import org.apache.kafka.streams.state.Stores;

/** One instance with one stream thread, like one worker of the other engines. */
public final class Main {
    static void main(String[] arguments) throws IOException {
        var job = new ObjectMapper().readTree(new File(arguments[0]));
        var topology = new Topology()
                .addSource("commands", job.get("commands").asText())
                .addProcessor("step", () -> new Step(job), "commands")
                .addStateStore(store(Step.STATE), "step")
                .addStateStore(store(Step.DEADLINES), "step")
                .addSink(Step.EVENTS, job.get("events").asText(), "step")
                .addSink(Step.OUTBOX, job.get("outbox").asText(), "step");

        var settings = new Properties();
        settings.put(StreamsConfig.APPLICATION_ID_CONFIG, job.get("group").asText());
        settings.put(StreamsConfig.BOOTSTRAP_SERVERS_CONFIG, job.get("bootstrap").asText());
        settings.put(StreamsConfig.STATE_DIR_CONFIG, job.get("directory").asText());
        settings.put(StreamsConfig.PROCESSING_GUARANTEE_CONFIG, StreamsConfig.EXACTLY_ONCE_V2);
        settings.put(StreamsConfig.COMMIT_INTERVAL_MS_CONFIG, Math.round(job.get("commit_seconds").asDouble() * 1000));
        settings.put(StreamsConfig.DEFAULT_KEY_SERDE_CLASS_CONFIG, Serdes.StringSerde.class);
        settings.put(StreamsConfig.DEFAULT_VALUE_SERDE_CLASS_CONFIG, Serdes.ByteArraySerde.class);
        settings.put(ProducerConfig.COMPRESSION_TYPE_CONFIG, job.get("compression").asText());
        settings.put(ProducerConfig.BATCH_SIZE_CONFIG, job.get("batch_bytes").asInt());

        var streams = new KafkaStreams(topology, new StreamsConfig(settings));
        Runtime.getRuntime().addShutdownHook(new Thread(streams::close));
        streams.start();
    }

    /** RocksDB with a changelog. */
    private static StoreBuilder<KeyValueStore<Bytes, byte[]>> store(String name) {
        return Stores.keyValueStoreBuilder(Stores.persistentKeyValueStore(name), Serdes.Bytes(), Serdes.ByteArray());
    }
}
