package engines;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import org.apache.avro.Schema;
import org.apache.avro.generic.GenericData;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.generic.GenericDatumWriter;
import org.apache.avro.generic.GenericRecord;
import org.apache.avro.io.BinaryDecoder;
import org.apache.avro.io.BinaryEncoder;
import org.apache.avro.io.DecoderFactory;
import org.apache.avro.io.EncoderFactory;

/** One schema in Confluent's wire format. It reuses its buffers, so it is for one thread. */
final class Wire {
    private static final int PREFIX = 5;

    final Schema schema;
    private final byte[] prefix;
    private final GenericDatumReader<GenericRecord> reader;
    private final GenericDatumWriter<GenericRecord> writer;
    private final ByteArrayOutputStream buffer = new ByteArrayOutputStream();
    private final BinaryEncoder encoder = EncoderFactory.get().binaryEncoder(buffer, null);
    private BinaryDecoder decoder;

    Wire(JsonNode job, String name) {
        var entry = job.get("schemas").get(name);
        schema = new Schema.Parser().parse(entry.get("schema").asText());
        prefix = ByteBuffer.allocate(PREFIX).putInt(1, entry.get("id").asInt()).array();
        reader = new GenericDatumReader<>(schema, schema, new GenericData().setFastReaderEnabled(true));
        writer = new GenericDatumWriter<>(schema);
    }

    Schema field(String name) {
        return schema.getField(name).schema();
    }

    GenericRecord decode(byte[] data) {
        if (!Arrays.equals(data, 0, PREFIX, prefix, 0, PREFIX)) {
            throw new IllegalArgumentException("the record is no " + schema.getFullName());
        }
        decoder = DecoderFactory.get().binaryDecoder(data, PREFIX, data.length - PREFIX, decoder);
        try {
            return reader.read(null, decoder);
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }

    byte[] encode(GenericRecord record) {
        buffer.reset();
        buffer.writeBytes(prefix);
        try {
            writer.write(record, encoder);
            encoder.flush();
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
        return buffer.toByteArray();
    }
}
