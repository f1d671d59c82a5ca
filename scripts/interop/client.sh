#!/usr/bin/env bash
# Every outside client behind one command line. scripts/interop/install.sh must have run.
#
#   client.sh CLIENT produce BROKER TOPIC CODEC    sends the lines of standard input
#   client.sh CLIENT consume BROKER TOPIC COUNT    prints COUNT records, in a group named TOPIC
#   client.sh confluent-kafka transact BROKER TOPIC
#   client.sh tool CLASS ARGUMENT...               runs one of Kafka's command-line tools
set -euo pipefail

here=$(dirname "$0")
installed=$here/../../target/interop

tool() {
    exec java -XX:TieredStopAtLevel=1 -cp "$installed/jars/*" "org.apache.kafka.tools.$1" "${@:2}"
}

case "$1 $2" in
"tool "*) tool "${@:2}" ;;
"kcat produce") exec kcat -P -b "$3" -t "$4" -X "compression.codec=$5" ;;
"kcat consume") exec kcat -G "$4" -b "$3" -c "$5" -q -X auto.offset.reset=earliest "$4" ;;
"java produce") tool ConsoleProducer --bootstrap-server "$3" --topic "$4" --compression-codec "$5" ;;
"java consume")
    tool consumer.ConsoleConsumer --bootstrap-server "$3" --topic "$4" --group "$4" --from-beginning --max-messages "$5"
    ;;
"confluent-kafka "* | "kafka-python "*) exec "$installed/python/bin/python" "$here/clients.py" "$@" ;;
*) exec "$installed/go-clients" "$@" ;;
esac
