import pytest

from tests.support.messages import pages
from tests.support.servers import Server


@pytest.mark.slow
def test_a_filter_examines_a_bounded_number_of_sessions_and_goes_on_from_there():
    with Server("history", store="memory://") as server:
        history = server.history()
        for number in range(5001):
            history.create_session(session_id=str(number), labels={} if number else {"pinned": ""})
        listing = pages(history.list_sessions, labels={"pinned": ""})
    assert [[each.session_id for each in page.sessions] for page in listing] == [[], ["0"]]
