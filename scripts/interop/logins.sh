#!/usr/bin/env bash
# Checks tokens, renewed sessions and Java's key stores against one Apache Kafka broker, and the MSK
# signature against AWS's signer. scripts/interop/install.sh must have run.
set -euo pipefail

cd "$(dirname "$0")/../.."
# shellcheck source=scripts/lib.sh
source scripts/lib.sh
need jq openssl ps:procps
linerate=${LINERATE:-$(build dev)}
helper=(target/interop/python/bin/python scripts/interop/logins.py)
work=$(mktemp -d)
files=$PWD/target/kafka
oauth_module=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule
kafka=
endpoint=
trap '[[ -z $endpoint ]] || kill "$endpoint"; [[ -z $kafka ]] || scripts/kafka.sh stop; wait; rm -rf "$work"' EXIT

# secret: makes one up, and adds it to those that must not show anywhere.
secret() {
    openssl rand -hex 12 | tee -a "$work/secrets"
}

# configure FILE LINE...: the next run's properties are one of kafka.sh's files, with these lines added.
configure() {
    cat "$files/$1" <(printf '%s\n' "${@:2}") >"$work/client.properties"
}

# run ARGUMENT...: everything that it says and writes is kept in $work/shown.
run() {
    out=$(mktemp -d -p "$work/shown")
    "$linerate" run --client-config "$work/client.properties" --partitions 4 --producers 4 --rate 1000/s --min-rate 0% \
        --acks all --warmup 0s --out "$out/result" "$@" >"$out/said" 2>&1 &
    running=$!
}

# passed WHAT: the run must end with every record read, and none sent twice.
passed() {
    wait "$running" || die "$1: $(cat "$out/said")"
    expect "$1" '[true,0,0]' "$(jq -c '[.verify.received > 0 and .verify.received == .verify.acknowledged,
        .verify.lost, .generator.retried]' "$out/result/result.json")"
}

# works WHAT FILE LINE...
works() {
    configure "${@:2}"
    run --records 200
    passed "$1"
}

# refused WHAT MESSAGE FILE LINE...
refused() {
    configure "${@:3}"
    run --records 200
    if wait "$running" || ! grep -qF "$2" "$out/said"; then die "$1: $(cat "$out/said")"; fi
    echo "ok: $1 is refused"
}

# The local addresses of the open connections to the SASL port.
connections() {
    awk -v port="$(printf ':%04X' "$sasl_port")" '$3 ~ port "$" && $4 == "01" { print $2 }' /proc/net/tcp | sort
}

# renews WHAT LINE...: a session lasts 2 s, so a producer's connection that lasts 5 s has renewed it twice.
renews() {
    local deadline=$((SECONDS + 30))
    configure sasl.properties "${@:2}"
    run --duration 8s
    until grep -qs ' s measuring' "$out/said" || ((SECONDS > deadline)); do sleep 0.1; done
    connections >"$work/connections"
    ps -eww -o args >"$out/processes"
    sleep 5
    local kept
    kept=$(connections | comm -12 - "$work/connections" | wc -l)
    passed "$1"
    ((kept >= 4)) || die "$1: only $kept connections outlived their sessions"
}

# first_line FILE: waits for a helper to print its port.
first_line() {
    local deadline=$((SECONDS + 30))
    until [[ -s $1 ]]; do
        ((SECONDS < deadline)) || die "logins.py did not start"
        sleep 0.1
    done
    head -1 "$1"
}

quietly() {
    "$@" >"$work/tool.log" 2>&1 || die "$(cat "$work/tool.log")"
}

check_tokens() {
    local client_secret url
    client_secret=$(secret)
    CLIENT_SECRET=$client_secret "${helper[@]}" tokens "$files/broker.pem" "$files/broker.key" >"$work/tokens" &
    endpoint=$!
    url=https://127.0.0.1:$(first_line "$work/tokens")/token
    local java=(sasl.mechanism=OAUTHBEARER "sasl.oauthbearer.token.endpoint.url=$url")
    local jaas="sasl.jaas.config=$oauth_module required ssl.truststore.location=\"$work/trust.jks\""

    renews "OAUTHBEARER, with sessions and tokens that expire" "${java[@]}" \
        "$jaas clientId=\"linerate\" clientSecret=\"$client_secret\" extension_logicalCluster=\"a\";"
    (($(wc -l <"$work/tokens") > 3)) || die "the token was not refreshed twice"
    works "Strimzi's properties" sasl.properties sasl.mechanism=OAUTHBEARER \
        "$jaas oauth.token.endpoint.uri=\"$url\" oauth.client.id=\"linerate\" oauth.client.secret=\"$client_secret\";"
    refused "a wrong client secret" "HTTP 401, invalid_client" sasl.properties "${java[@]}" \
        "$jaas clientId=\"linerate\" clientSecret=\"$(secret)\";"
    refused "an expired token" "refused the token, which has expired" sasl.properties sasl.mechanism=OAUTHBEARER \
        "$jaas oauth.access.token=\"$(sed -n 2p "$work/tokens")\";"
    # The claims differ from token to token, and the header does not.
    tail -n +2 "$work/tokens" | cut -d. -f2 >>"$work/secrets"
}

check_stores() {
    local key=(-in "$files/client.pem" -inkey "$files/client.key") trust
    works "JKS stores, with a password for the key" mutual.properties \
        "ssl.truststore.location=$work/trust.jks" "ssl.truststore.password=$STORE_PASSWORD" \
        "ssl.keystore.location=$work/client.jks" "ssl.keystore.password=$STORE_PASSWORD" "ssl.key.password=$KEY_PASSWORD"
    refused "a wrong password for the key" "(ssl.key.password) cannot be opened" mutual.properties \
        "ssl.keystore.location=$work/client.jks" "ssl.keystore.password=$STORE_PASSWORD"

    quietly keytool -J-Dkeystore.pkcs12.certProtectionAlgorithm=NONE -importcert -noprompt -file "$files/ca.pem" \
        -keystore "$work/trust.p12" -storetype PKCS12 -storepass:env STORE_PASSWORD
    for trust in trust.jks trust.p12; do
        works "$trust without its password" mutual.properties "ssl.truststore.location=$work/$trust" ssl.truststore.password=
    done
    openssl pkcs12 -export "${key[@]}" -passout pass: -out "$work/empty.p12"
    quietly openssl pkcs12 -export "${key[@]}" -passout pass: -nomac -certpbe NONE -keypbe NONE -out "$work/plain.p12"
    works "PKCS#12 with an empty password" mutual.properties "ssl.keystore.location=$work/empty.p12" ssl.keystore.password=
    works "PKCS#12 with no encryption" mutual.properties "ssl.keystore.location=$work/plain.p12" ssl.keystore.password=

    mkdir "$work/authorities"
    cp "$files/ca.pem" "$work/authorities"
    openssl rehash "$work/authorities"
    works "a folder of authorities" mutual.properties ssl.truststore.location= "ssl.ca.location=$work/authorities"
}

# The keys are made up, and nothing but the helper is contacted.
check_msk_signature() (
    unset "${!AWS_@}"
    AWS_SECRET_ACCESS_KEY=$(secret)
    AWS_SESSION_TOKEN=$(secret)/+=
    export AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN AWS_ACCESS_KEY_ID=AKIDEXAMPLE AWS_REGION=eu-west-1 \
        AWS_EC2_METADATA_DISABLED=true AWS_CONFIG_FILE=/dev/null AWS_SHARED_CREDENTIALS_FILE=/dev/null
    "${helper[@]}" msk >"$work/msk" &
    printf '%s\n' security.protocol=SASL_PLAINTEXT sasl.mechanism=OAUTHBEARER \
        sasl.login.callback.handler.class=software.amazon.msk.auth.iam.IAMOAuthBearerLoginCallbackHandler \
        >"$work/client.properties"
    run --brokers "127.0.0.1:$(first_line "$work/msk")" --timeout 1s
    wait
    expect "an MSK token, beside that of AWS's signer" same "$(tail -1 "$work/msk")"
)

mkdir "$work/shown"
check_msk_signature

cat - "${KAFKA_PROPERTIES:-/dev/null}" >"$work/broker.properties" <<EOF
connections.max.reauth.ms=2000
sasl.enabled.mechanisms=SCRAM-SHA-512,OAUTHBEARER
listener.name.sasl_ssl.oauthbearer.sasl.jaas.config=$oauth_module required unsecuredLoginStringClaim_sub="broker";
EOF
kafka=$(KAFKA_PROPERTIES=$work/broker.properties scripts/kafka.sh start 1 secure)
sasl_port=$(sed -n 's/^bootstrap.servers=.*://p' "$files/sasl.properties")

BROKER_PASSWORD=$(sed -n 's/^ssl.keystore.password=//p' "$files/mutual.properties" | tee -a "$work/secrets")
STORE_PASSWORD=$(secret)
KEY_PASSWORD=$(secret)
export BROKER_PASSWORD STORE_PASSWORD KEY_PASSWORD
quietly keytool -importcert -noprompt -file "$files/ca.pem" -keystore "$work/trust.jks" -storetype JKS -storepass:env STORE_PASSWORD
quietly keytool -importkeystore -srckeystore "$files/client.p12" -srcstorepass:env BROKER_PASSWORD -srcalias 1 \
    -destkeystore "$work/client.jks" -deststoretype JKS -deststorepass:env STORE_PASSWORD -destkeypass:env KEY_PASSWORD

check_stores
check_tokens
renews "SCRAM, with sessions that expire"
expect "files that show a secret" "" "$(grep -rlFf "$work/secrets" "$work/shown")"
