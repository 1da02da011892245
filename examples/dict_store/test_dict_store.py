from contextlib import closing

import pytest

from turnkeep_server.stores import StoreOptions, open_store
from turnkeep_server.testing import HistoryStoreContract


class TestDictStore(HistoryStoreContract):
    @pytest.fixture
    def store(self):
        # By its URL, which also tests the entry point.
        with closing(open_store("dict://", StoreOptions())) as opened:
            yield opened
