"""Compares releases of Apache Kafka."""


def is_before(release: str | None, other: str) -> bool:
    """`None` is the tests' own release, which has every feature."""
    return release is not None and numbers_of(release) < numbers_of(other)


def numbers_of(release: str) -> list[int]:
    return [int(number) for number in release.split(".")]
