# The beans that --scrape reads, under the names that the exporter's example rules give them. With
# all of Kafka's beans, a scrape would take a noticeable share of a small machine.
lowercaseOutputName: true
includeObjectNames:
  - kafka.server:type=BrokerTopicMetrics,name=Bytes*PerSec,*
  - kafka.server:type=KafkaRequestHandlerPool,*
  - kafka.server:type=ReplicaManager,name=UnderReplicatedPartitions
  - kafka.network:type=SocketServer,name=NetworkProcessorAvgIdlePercent
  - kafka.network:type=RequestChannel,name=RequestQueueSize
  - kafka.network:type=RequestMetrics,name=*TimeMs,request=Produce
  - kafka.log:type=LogFlushStats,*
rules:
  - pattern: kafka.server<type=BrokerTopicMetrics, name=(\w+)PerSec, topic=(.+)><>Count
    name: kafka_server_brokertopicmetrics_$1_total
    type: COUNTER
    labels: { topic: $2 }
  - pattern: kafka.server<type=BrokerTopicMetrics, name=(\w+)PerSec><>Count
    name: kafka_server_brokertopicmetrics_$1_total
    type: COUNTER
  - pattern: kafka.network<type=RequestMetrics, name=(\w+), request=(\w+)><>50thPercentile
    name: kafka_network_requestmetrics_$1
    labels: { request: $2, quantile: "0.50" }
  - pattern: kafka.(\w+)<type=(\w+), name=(\w+)><>50thPercentile
    name: kafka_$1_$2_$3
    labels: { quantile: "0.50" }
  - pattern: kafka.(\w+)<type=(\w+), name=(\w+)><>Count
    name: kafka_$1_$2_$3_count
    type: COUNTER
  - pattern: kafka.(\w+)<type=(\w+), name=(\w+)><>Value
    name: kafka_$1_$2_$3
