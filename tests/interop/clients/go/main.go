// The Go clients, with the arguments that support/clients.py gives them.
package main

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"os"
	"strconv"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kgo"
)

func main() {
	client, action, broker, topic, argument := os.Args[1], os.Args[2], os.Args[3], os.Args[4], os.Args[5]
	switch client + " " + action {
	case "franz-go produce":
		franzProduce(broker, topic, argument)
	case "franz-go consume":
		franzConsume(broker, topic, must(strconv.Atoi(argument)))
	case "sarama produce":
		saramaProduce(broker, topic, argument)
	case "sarama consume":
		saramaConsume(broker, topic, must(strconv.Atoi(argument)))
	default:
		log.Fatalf("unknown client or action: %s %s", client, action)
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func lines() (all []string) {
	for scanner := bufio.NewScanner(os.Stdin); scanner.Scan(); {
		all = append(all, scanner.Text())
	}
	return all
}

func franzProduce(broker, topic, codec string) {
	codecs := map[string]kgo.CompressionCodec{
		"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(),
		"lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
	}
	client := must(kgo.NewClient(kgo.SeedBrokers(broker), kgo.DefaultProduceTopic(topic),
		kgo.ProducerBatchCompression(codecs[codec])))
	defer client.Close()
	var records []*kgo.Record
	for _, line := range lines() {
		records = append(records, kgo.KeyStringRecord(line[:8], line))
	}
	check(client.ProduceSync(context.Background(), records...).FirstErr())
}

func franzConsume(broker, topic string, count int) {
	client := must(kgo.NewClient(kgo.SeedBrokers(broker), kgo.ConsumerGroup(topic), kgo.ConsumeTopics(topic)))
	defer client.Close()
	for count > 0 {
		fetches := client.PollRecords(context.Background(), count)
		check(fetches.Err())
		fetches.EachRecord(func(record *kgo.Record) { fmt.Println(string(record.Value)) })
		count -= fetches.NumRecords()
	}
	check(client.CommitUncommittedOffsets(context.Background()))
}

func saramaProduce(broker, topic, codec string) {
	config := sarama.NewConfig()
	config.Producer.Return.Successes = true
	check(config.Producer.Compression.UnmarshalText([]byte(codec)))
	producer := must(sarama.NewSyncProducer([]string{broker}, config))
	var messages []*sarama.ProducerMessage
	for _, line := range lines() {
		messages = append(messages, &sarama.ProducerMessage{Topic: topic, Value: sarama.StringEncoder(line)})
	}
	check(producer.SendMessages(messages))
	check(producer.Close())
}

// printer hands each message's value on, once it has been marked as consumed.
type printer chan []byte

func (printer) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (printer) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (values printer) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for message := range claim.Messages() {
		session.MarkMessage(message, "")
		values <- message.Value
	}
	return nil
}

func saramaConsume(broker, topic string, count int) {
	config := sarama.NewConfig()
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	group := must(sarama.NewConsumerGroup([]string{broker}, topic, config))
	ctx, stop := context.WithCancel(context.Background())
	values := make(printer)
	go func() {
		for range count {
			fmt.Println(string(<-values))
		}
		stop()
	}()
	check(group.Consume(ctx, []string{topic}, values))
	check(group.Close())
}
