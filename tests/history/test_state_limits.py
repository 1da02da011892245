from tests.support.messages import fails


def test_json_may_hold_a_million_values_and_any_number_of_commas_in_a_string(history):
    state = {"text": '"' + ",[" * 10**6 + '"', "list": "[" + "0," * (10**6 - 1) + "0]", "number": "9" * 5000}
    history.append_messages(session_id="s", set_state=state)
    assert history.get_session(session_id="s").session.state == state
    with fails("LIMIT_EXCEEDED", "1,000,000 JSON values"):
        history.append_messages(session_id="s", set_state={"k": "[" + "0," * 10**6 + "0]"})
