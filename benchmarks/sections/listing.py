"""The first page of sessions and of a search, among few sessions and among many."""

import itertools
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

from benchmarks.calls import USER, messages
from benchmarks.findings import Findings
from benchmarks.history_stores import HISTORY_STORES, history_on
from benchmarks.progress import say
from benchmarks.rig import Rig
from benchmarks.timing import interleave
from benchmarks.work import Calls, Contender, conversation
from turnkeep import HistoryClient

_PAGE = 50
_WRITERS = 8
_SEARCHED = 20
_SEARCH = "A search"
_WHOSE = {"One user's": {"user_id": USER}, "All users'": {"all_users": True}}


def measure(rig: Rig) -> Findings:
    plan = rig.plan
    found = Findings(
        "First page of sessions, and of a search",
        f"One caller lists {_PAGE} sessions. Each size has a server and a store of its own. Half of the "
        "sessions are one user's, and each of the others has its own user. The search finds the oldest "
        f"of another user's {_SEARCHED * _PAGE:,} messages, which are in {_SEARCHED} sessions.",
    )
    contenders: dict[str, Contender] = {}
    with ExitStack() as running:
        for store, count in itertools.product(HISTORY_STORES, plan.sessions):
            say(f"  writing {count:,} sessions on {store}")
            history = running.enter_context(history_on(store, plan.appendfsync)).client
            _write_searched(history, rig.corpus.unseen)
            contenders[_row(_SEARCH, store, count)] = Calls(partial(_search, history))
            with ThreadPoolExecutor(_WRITERS) as writers:
                list(writers.map(partial(_start_session, history), range(count)))
            for whose in _WHOSE:
                contenders[_row(whose, store, count)] = Calls(partial(_first_page, history, whose))
        found.timings = interleave(contenders, range(plan.turns), plan.turns_a_round)
    few, many = plan.sessions
    for store, whose in itertools.product(HISTORY_STORES, (*_WHOSE, _SEARCH)):
        growth = found.ratio(_row(whose, store, many), _row(whose, store, few))
        found.target(f"{whose} on {store}, among {many:,} against {few:,}", growth, "≤", 1.5)
    return found


def _row(whose: str, store: str, count: int) -> str:
    return f"{whose} on {store}, {count:,} sessions"


def _start_session(history: HistoryClient, number: int) -> None:
    user = f"user {number}" if number % 2 else USER
    history.append_messages(user_id=user, session_id=str(number), messages=messages([("user", "Hello")]))


def _write_searched(history: HistoryClient, sentences: Sequence[str]) -> None:
    for number in range(_SEARCHED):
        lines = conversation(sentences, number * _PAGE, (number + 1) * _PAGE)
        if not number:
            lines[0] = "user", "Zanzibarite"
        history.append_messages(user_id="searcher", session_id=str(number), messages=messages(lines))


def _search(history: HistoryClient, _: object) -> bool:
    return len(history.search_messages(user_id="searcher", query="zanzibarite").matches) == 1


def _first_page(history: HistoryClient, whose: str, _: object) -> bool:
    return len(history.list_sessions(page_size=_PAGE, **_WHOSE[whose]).sessions) == _PAGE
