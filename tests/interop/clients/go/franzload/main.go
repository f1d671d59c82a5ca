// Produces or consumes a number of records with franz-go, for scripts/peers.sh to time.
package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"flag"
	"log"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

var (
	brokers  = flag.String("brokers", "", "HOST:PORT")
	topic    = flag.String("topic", "", "one that exists")
	records  = flag.Int("records", 0, "how many")
	payloads = flag.String("payloads", "", "a file of lines to produce; without it, the topic is consumed")
	codec    = flag.String("compression", "none", "none, gzip, snappy, lz4 or zstd")
	keys     = flag.String("tls", "", "a folder with ca.pem, client.pem and client.key")
)

func main() {
	flag.Parse()
	options := []kgo.Opt{kgo.SeedBrokers(*brokers)}
	if *keys != "" {
		options = append(options, kgo.DialTLSConfig(tlsConfig(*keys)))
	}
	if *payloads != "" {
		produce(options)
	} else {
		consume(options)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func tlsConfig(folder string) *tls.Config {
	authorities := x509.NewCertPool()
	authorities.AppendCertsFromPEM(must(os.ReadFile(filepath.Join(folder, "ca.pem"))))
	identity := must(tls.LoadX509KeyPair(filepath.Join(folder, "client.pem"), filepath.Join(folder, "client.key")))
	return &tls.Config{RootCAs: authorities, Certificates: []tls.Certificate{identity}}
}

// Its settings are those of linerate's producer. Records are reused, so that they make no garbage.
func produce(options []kgo.Opt) {
	codecs := map[string]kgo.CompressionCodec{
		"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(),
		"lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
	}
	compression, isKnown := codecs[*codec]
	if !isKnown {
		log.Fatalf("unknown codec %s", *codec)
	}
	client := must(kgo.NewClient(append(options, kgo.DefaultProduceTopic(*topic),
		kgo.RequiredAcks(kgo.LeaderAck()), kgo.DisableIdempotentWrite(), kgo.MaxProduceRequestsInflightPerBroker(5),
		kgo.ProducerBatchMaxBytes(64<<10), kgo.ProducerLinger(10*time.Millisecond),
		kgo.ProducerBatchCompression(compression), kgo.MaxBufferedRecords(50_000))...))
	defer client.Close()
	lines := bytes.Split(bytes.TrimSpace(must(os.ReadFile(*payloads))), []byte("\n"))
	spare := sync.Pool{New: func() any { return new(kgo.Record) }}
	acknowledged := func(record *kgo.Record, err error) { spare.Put(must(record, err)) }
	for number := range *records {
		record := spare.Get().(*kgo.Record)
		*record = kgo.Record{Value: lines[number%len(lines)]}
		client.Produce(context.Background(), record, acknowledged)
	}
	must(0, client.Flush(context.Background()))
}

func consume(options []kgo.Opt) {
	client := must(kgo.NewClient(append(options, kgo.ConsumeTopics(*topic), kgo.FetchMaxBytes(4<<20))...))
	defer client.Close()
	for left := *records; left > 0; {
		fetches := client.PollRecords(context.Background(), left)
		left -= must(fetches, fetches.Err()).NumRecords()
	}
}
