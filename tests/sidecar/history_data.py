"""What the tests of every RPC need to know of HistoryService's."""

from tests.sidecar.parts import said

READS = {
    "GetWindow",
    "ListMessages",
    "GetSession",
    "ListSessions",
    "SearchMessages",
    "GetUserState",
    "ListUserStates",
}
SESSION = {"user_id": "robin", "session_id": "s1"}


def fill(call):
    """Stores a little of everything, and returns requests that reach it, by RPC."""
    turn = SESSION | {"messages": [said("private one"), said("private two")], "set_state": {"k": "1"}}
    call("AppendMessages", turn | {"session_id": "s0"})
    etag = call("AppendMessages", turn | {"request_id": "r1"}).etag
    sessions = {"user_id": "robin", "page_size": 1}
    sessions["page_token"] = call("ListSessions", sessions).next_page_token
    messages = SESSION | {"page_size": 1}
    messages["page_token"] = call("ListMessages", messages).next_page_token
    assert all([sessions["page_token"], messages["page_token"]])
    search = {"user_id": "robin", "query": "private", "page_size": 1}
    search["page_token"] = call("SearchMessages", search).next_page_token
    assert search["page_token"]
    state = {"user_id": "robin", "set_state": {"k": '"private"'}, "request_id": "r2"}
    state_etag = call("UpdateUserState", state).etag
    summary = {"message": said("in short"), "through_sequence": 1}
    return {
        "AppendMessages": [turn | {"request_id": "r1"}, turn | {"etag": etag, "replace_from_sequence": 1}],
        "CreateSession": [SESSION],
        "SearchMessages": [{"user_id": "robin", "query": "private"}, search],
        "GetUserState": [{"user_id": "robin"}],
        "UpdateUserState": [state, {"user_id": "robin", "remove_state": ["k"], "etag": state_etag}],
        "ListUserStates": [{}],
        "DeleteUserState": [{"user_id": "robin"}],
        "GetWindow": [SESSION],
        "ListMessages": [SESSION, messages],
        "GetSession": [SESSION],
        "UpdateSession": [SESSION | {"title": "mine", "etag": etag}],
        "ListSessions": [{"all_users": True}, sessions],
        "DeleteMessages": [SESSION | {"sequences": [1]}],
        "ForkSession": [SESSION | {"new_session_id": "copy"}],
        "SaveSummary": [SESSION | {"summary": summary, "source_etag": etag}],
        "ImportSession": [{"session": SESSION, "messages": [said("mine")], "last": True}],
        "DeleteSession": [SESSION],
        "DeleteUser": [{"user_id": "robin"}],
    }


def everything(call):
    return [
        call("ListSessions", {"all_users": True}),
        call("GetSession", SESSION),
        call("ListMessages", SESSION),
        call("GetUserState", {"user_id": "robin"}),
    ]
