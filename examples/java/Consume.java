import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.net.URI;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.avro.Schema;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.generic.GenericRecord;
import org.apache.avro.io.DecoderFactory;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.StringDeserializer;

/** Prints each live outlier. Usage: Consume BROKERS REGISTRY_URL TOPIC_PREFIX */
public class Consume {
    private static final int HEADER_BYTES = 5;
    private static final Map<Integer, GenericDatumReader<GenericRecord>> READERS = new HashMap<>();

    public static void main(String[] args) throws IOException {
        String brokers = args[0], registry = args[1], prefix = args[2];
        Map<String, Object> settings = Map.of(
                "bootstrap.servers", brokers,
                "group.id", prefix + "-java-example",
                "auto.offset.reset", "earliest",
                // Java's default also reads the records of aborted transactions.
                "isolation.level", "read_committed");
        try (var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new ByteArrayDeserializer())) {
            consumer.subscribe(List.of(prefix + ".outliers"));
            while (true) {
                for (var record : consumer.poll(Duration.ofSeconds(1))) {
                    GenericRecord outlier = decode(registry, record.value());
                    if (!(Boolean) outlier.get("historical")) {
                        System.out.println(outlier.get("event_id") + " " + outlier.get("kind") + " " + outlier.get("message"));
                    }
                }
            }
        }
    }

    /** A value is a zero byte, the id of its writer's schema, and an Avro datum. */
    private static GenericRecord decode(String registry, byte[] value) throws IOException {
        if (value[0] != 0) {
            throw new IOException("the record was written with no schema registry configured");
        }
        int id = ByteBuffer.wrap(value).getInt(1);
        if (!READERS.containsKey(id)) {
            try (var reply = URI.create(registry + "/schemas/ids/" + id).toURL().openStream()) {
                String text = new ObjectMapper().readTree(reply).get("schema").asText();
                READERS.put(id, new GenericDatumReader<>(new Schema.Parser().parse(text)));
            }
        }
        var datum = DecoderFactory.get().binaryDecoder(value, HEADER_BYTES, value.length - HEADER_BYTES, null);
        return READERS.get(id).read(null, datum);
    }
}
