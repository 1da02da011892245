from tests.support.learning import Asker
from turnkeep.v1 import cache_pb2 as pb


def test_without_a_judge_equal_answers_teach_the_cache_and_erasure_leaves_only_numbers(cache):
    asker = Asker(cache, wording=lambda topic: f"<{topic}>", user_id="robin")
    _, hit = asker.warm_up().learned_hit()
    assert cache.get_entry(entry_id=hit.entry_id).entry.learning
    status = asker.status()
    assert (status.state, status.model, asker.settled().HasField("judge")) == (
        pb.LEARNING_STATE_SERVING,
        "m",
        False,
    )
    cache.invalidate(user_id="robin")
    assert asker.learned_hits(3) == 0
    assert asker.status() == status
