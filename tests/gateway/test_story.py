import os
import subprocess
import sys

import pytest

from examples.demo import play, provider_in_environment
from tests.support.servers import ROOT, clean_env


@pytest.mark.slow
def test_the_demo_announces_its_script_and_plays_the_story():
    command = [sys.executable, "-m", "examples.demo"]
    done = subprocess.run(command, cwd=ROOT, env=clean_env(), capture_output=True, text=True, check=True)
    for line in ("SCRIPTED", "Your name is Robin.", "A hit at distance 0.0", ": negation."):
        assert line in done.stdout


@pytest.mark.live
def test_the_story_holds_with_a_real_model():
    provider, model = provider_in_environment(), os.environ.get("TURNKEEP_MODEL")
    assert provider, "Set OPENAI_API_KEY, or OPENAI_BASE_URL."
    assert model, "Name a model: make test-live MODEL=name."
    recalled, paraphrase = play(provider, model)
    assert "Robin" in recalled.choices[0].message.content
    assert paraphrase.turnkeep.cache_status == "semantic"
