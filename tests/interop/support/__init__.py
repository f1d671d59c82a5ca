"""Starts the servers and clients that the tests use. Two benchmarks in scripts/peers use it too."""

import pytest

# So that an assertion in here shows its values, as one in a test does.
pytest.register_assert_rewrite("support.exports", "support.kafka", "support.server")
