"""The tests that every history store must pass. They need pytest."""

import pytest

pytest.register_assert_rewrite(f"{__name__}.contract")

from turnkeep_server.testing.contract import HistoryStoreContract  # noqa: E402

__all__ = ["HistoryStoreContract"]
