#!/usr/bin/env bash
# Starts three Kafka brokers, each in a network namespace of its own behind a router, and opens a
# shell beside them. Leaving the shell removes it all. It needs no root, and reaches no other host.
#
# Usage: scripts/lab.sh [COMMAND...]    runs COMMAND in place of the shell
#
# In the lab, $BROKERS has their addresses and $SCRAPE the flags for their JMX exporters. The topics
# `even`, `skewed` and `gzipped` have six partitions of three replicas. `fault.sh` makes things go wrong.
# LINERATE may name the binary, which is otherwise built.
set -euo pipefail

here=$PWD
cd "$(dirname "$0")/.."
# shellcheck source=scripts/lib.sh
source scripts/lib.sh
agent=jmx_prometheus_javaagent
agent_version=1.0.1

if [[ -z ${KAFKA_NETWORK:-} ]]; then
    need jq kcat python3 ip:iproute2 nft:nftables unshare:util-linux
    fetch_kafka_jars ""
    mvn -q -B -f tests/interop/jars/kafka.xml dependency:copy "-Dartifact=io.prometheus.jmx:$agent:$agent_version" \
        -DoutputDirectory="$PWD/target/interop/jmx"
    LINERATE=${LINERATE:-$(build release)}
    cd "$here"
    LINERATE=$(realpath "$LINERATE")
    export LINERATE KAFKA_NETWORK=10.29
    exec unshare --map-root-user --net --mount --pid --fork --mount-proc --kill-child "$0" "$@"
fi
[[ $$ == 1 ]] || die "this shell is in a lab already; leave it first"

# connect NUMBER [NAMESPACE]: gives a namespace, or else this one, the subnet with this number.
connect() {
    local own=(ip ${2:+-n "$2"}) subnet=$KAFKA_NETWORK.$1
    "${own[@]}" link add name eth0 type veth peer name "port$1" netns router
    "${own[@]}" address add "$subnet.2/24" dev eth0
    "${own[@]}" link set lo up
    "${own[@]}" link set eth0 up
    "${own[@]}" route add default via "$subnet.1"
    ip -n router address add "$subnet.1/24" dev "port$1"
    ip -n router link set "port$1" up
}

# create TOPIC REPLICAS [OPTION...]
create() {
    java -XX:TieredStopAtLevel=1 -cp 'target/interop/jars/*' org.apache.kafka.tools.TopicCommand --bootstrap-server "$BROKERS" \
        --create --topic "$1" --replica-assignment "$2" "${@:3}" >/dev/null
}

mount -t tmpfs tmpfs /run
ip netns add router
ip netns exec router sysctl -q net.ipv4.ip_forward=1 net.ipv4.conf.{all,default}.rp_filter=0
connect 0
for node in 1 2 3; do
    ip netns add "broker-$node"
    connect "$node" "broker-$node"
    SCRAPE+="--scrape $KAFKA_NETWORK.$node.2:9404 "
done

mkdir -p target /run/lab/bin
KAFKA_FOLDER=$(mktemp -d -p "$PWD/target")
trap '"$root/scripts/kafka.sh" stop; rm -rf "$KAFKA_FOLDER"' EXIT
root=$PWD
export KAFKA_FOLDER KAFKA_PORT=9092 KAFKA_PARTITION_MIB=16 KAFKA_PROPERTIES=$root/scripts/lab/kafka.properties
# Three brokers share a small machine, so they get a light compiler and collector.
export KAFKA_JVM="-Xms512m -Xmx512m -XX:+UseSerialGC -XX:TieredStopAtLevel=1
    -javaagent:$root/target/interop/jmx/$agent-$agent_version.jar=9404:$root/scripts/lab/jmx.yml"
echo "starting three brokers" >&2
BROKERS=$(scripts/kafka.sh start 3)
even=1:2:3,2:3:1,3:1:2,1:3:2,2:1:3,3:2:1
create even $even
create skewed 3:1:2,3:2:1,3:1:2,3:2:1,3:1:2,3:2:1
create gzipped $even --config compression.type=gzip

ln -s "$LINERATE" /run/lab/bin/linerate
export BROKERS SCRAPE PATH=/run/lab/bin:$root/scripts/lab:$PATH
cd "$here"
if (($# > 0)); then
    "$@"
else
    echo "The brokers are at \$BROKERS. Try fault.sh, and leave with exit." >&2
    PS1='lab \W\$ ' bash --norc
fi
