# shellcheck shell=bash
# Shared by the scripts, which source it from the repository's root.

die() {
    echo "error: $*" >&2
    exit 1
}

# need PROGRAM[:PACKAGE]...: installs the Debian package of each program that is missing.
need() {
    local program missing=() sudo=()
    for program in "$@"; do
        command -v "${program%:*}" >/dev/null || missing+=("${program#*:}")
    done
    ((${#missing[@]} > 0)) || return 0
    command -v apt-get >/dev/null || die "missing ${missing[*]}; install with your package manager"
    ((EUID == 0)) || sudo=(sudo)
    "${sudo[@]}" apt-get update -qq
    "${sudo[@]}" apt-get install -y -qq "${missing[@]}"
}

# build PROFILE [FLAG...]: builds the binary and prints its path.
build() {
    cargo build --locked --profile "$@" --bin linerate --message-format json-render-diagnostics |
        jq -r '.executable // empty'
}

# fetch_kafka_jars [VERSION]: puts Kafka's broker, Java client and tools into target/interop/jars[-VERSION].
fetch_kafka_jars() {
    local choice=()
    need javac:default-jdk-headless mvn:maven
    [[ -z ${1:-} ]] || choice=("-Dkafka=$1")
    [[ ${1:-} != 2.1.* ]] || choice+=(-Pkafka-2.1)
    mvn -q -B -f tests/interop/jars/kafka.xml "${choice[@]}" dependency:copy-dependencies \
        -DoutputDirectory="$PWD/target/interop/jars${1:+-$1}"
}

# kafka_is_before VERSION: whether KAFKA_VERSION is set, and older.
kafka_is_before() {
    [[ -n ${KAFKA_VERSION:-} ]] && ! printf '%s\n' "$1" "$KAFKA_VERSION" | sort -CV
}

# expect WHAT EXPECTED FOUND
expect() {
    [[ $2 == "$3" ]] || die "$1: expected $2, got $3"
    echo "ok: $1"
}

# need_rust_linters: installs rustfmt and clippy if they are missing.
need_rust_linters() {
    if ! cargo fmt --version >/dev/null || ! cargo clippy --version >/dev/null; then
        if ! rustup component add rustfmt clippy; then
            [[ -d target/rust ]] || micromamba create -y -q -p target/rust -c conda-forge rust
            PATH=$PWD/target/rust/bin:$PATH
        fi
    fi
}

# unpack PACKAGE...: puts Debian packages into target/interop/debian. Installing them would start services.
unpack() {
    local folder=target/interop/debian package
    mkdir -p "$folder"
    for package in "$@"; do
        [[ ! -e $folder/$package.done ]] || continue
        (cd "$folder" && apt-get download -qq -o APT::Sandbox::User="$(id -un)" "$package" && dpkg -x "$package"_*.deb . &&
            rm "$package"_*.deb && touch "$package.done")
    done
}

unpack_postgres() {
    local version
    version=$(apt-cache depends postgresql | sed -n 's/.*Depends: postgresql-//p')
    unpack "postgresql-$version" "postgresql-client-$version" libpq5
}

# start_beside COMMAND...: runs it in the background. finish_beside prints what it said, and fails if it did.
start_beside() {
    beside_log=$(mktemp)
    "$@" >"$beside_log" 2>&1 &
    beside=$!
}

finish_beside() {
    local status=0
    wait "$beside" || status=$?
    cat "$beside_log"
    rm "$beside_log"
    return "$status"
}
