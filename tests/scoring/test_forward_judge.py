"""The judge's forward verdicts, as the history grows."""

from review_backtest.scoring.judge_choice import default_judge, open_judge
from scored import JUDGE, LEAK, PATH, Shop, close_handle, finding, prompts, score


def test_only_a_finding_whose_candidates_changed_is_asked_about_again(site):
    site.configure(judge=JUDGE)
    site.write({"answer.txt": "no"})
    shop = Shop(site).fixed()
    shop.edit("Use a context manager", close_handle)

    def judged():
        case = shop.case(finding(LEAK, 17, PATH), finding("Timestamps lack a zone.", 8, PATH))
        score(site.history, [case], judge=open_judge(site.project, default_judge(site.project)))
        assert [each.forward_by for each in case.trials[0].findings] == ["judge", "judge"]
        asked = prompts(site, "## commit_1")
        return [[n for n in (1, 2) if f"## finding_{n}" in prompt] for prompt in asked]

    assert judged() == [[1, 2]]
    shop.repo.commit("Give timestamps a zone", {"shop/clock.py": "ZONE = 'UTC'\n"})
    assert judged() == judged() == [[1, 2], [2]]
