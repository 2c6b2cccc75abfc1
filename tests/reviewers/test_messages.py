"""Every message of an agent is stored, and no wording picks one of them as the review."""

import pytest

from agents import REVIEW, add_bug, only_trial
from tests.reviewers.test_gemini import api, shell  # noqa: F401

pytestmark = pytest.mark.programs

NOTE = "So far:\n\n- pages.py:1 is where I start"
DEFECT = "The real defect: the default list is shared between carts."


@pytest.mark.parametrize(
    ("earlier", "last", "outcome"),
    [(NOTE, DEFECT, "error"), (NOTE, "No issues found.", "missed"), (REVIEW, "Done.", "detected")],
)
def test_an_agents_messages_are_stored_as_they_came(site, api, earlier, last, outcome):  # noqa: F811
    add_bug(site)
    site.configure(reviewers={"gemini": {"prompt": "Review.", "model": "mock-model"}}, judge="none")
    api.script(shell("ls") | {"text": earlier}, last)
    trial = only_trial(site.json("run", "--timeout", 100, code=3 if outcome == "error" else 0))
    assert trial["outcome"] == outcome
    stored = [site.read(f"{trial['review']}/{x}.md") for x in ("earlier-messages", "review")]
    assert stored == [earlier, last]
