import java.io.FileReader;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Properties;
import java.util.concurrent.locks.LockSupport;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/**
 * Sends a file's lines at an even rate with Kafka's own producer. Arguments: PROPERTIES TOPIC FILE
 * RECORDS RECORDS_PER_SECOND STAMP. If the last is "record", each has a header like linerate's stamp.
 */
public class PacedProducer {
    public static void main(String[] arguments) throws Exception {
        Properties properties = new Properties();
        properties.load(new FileReader(arguments[0]));
        String topic = arguments[1];
        List<String> lines = Files.readAllLines(Path.of(arguments[2]));
        long records = Long.parseLong(arguments[3]);
        double gapNanos = 1e9 / Double.parseDouble(arguments[4]);
        try (var producer = new KafkaProducer<>(properties, new ByteArraySerializer(), new ByteArraySerializer())) {
            producer.partitionsFor(topic);
            long beganNanos = System.nanoTime();
            long beganMicros = System.currentTimeMillis() * 1000;
            for (long sequence = 0; sequence < records; sequence++) {
                long dueNanos = (long) (sequence * gapNanos);
                LockSupport.parkNanos(beganNanos + dueNanos - System.nanoTime());
                long dueMicros = beganMicros + dueNanos / 1000;
                byte[] value = lines.get((int) (sequence % lines.size())).getBytes(StandardCharsets.UTF_8);
                var record = new ProducerRecord<byte[], byte[]>(topic, null, dueMicros / 1000, null, value);
                if (arguments[5].equals("record")) {
                    record.headers().add("lr", stamp(sequence, dueMicros));
                }
                producer.send(record);
            }
        }
    }

    private static byte[] stamp(long sequence, long dueMicros) {
        ByteBuffer stamp = ByteBuffer.allocate(21).order(ByteOrder.LITTLE_ENDIAN);
        stamp.putInt(0, 0x5eed1e55).putLong(7, sequence).putLong(13, dueMicros);
        return Arrays.copyOf(stamp.array(), 20);
    }
}
