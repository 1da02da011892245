import pytest

# For behaviour that the two gateways share line for line.
ASYNC_IS_SLOW = pytest.mark.parametrize(
    "open_chat", ["sync", pytest.param("async", marks=pytest.mark.slow)], indirect=True
)
