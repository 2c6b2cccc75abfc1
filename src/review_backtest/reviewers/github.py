"""The comments that a change's pull request really got, fetched with the user's `gh`."""

import json
import os
import re
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from review_backtest.reading.exports import account
from review_backtest.reading.formats.values import json_documents, objects
from review_backtest.reviewers.protocol import Review, Reviewer
from review_backtest.reviewers.recorded import AuthorOptions, hand_in
from review_backtest.staging.stage import Stage
from review_backtest.support.errors import CredentialsError, RateLimitError, ReviewError

_NOT_LOGGED_IN = 4  # an exit code of `gh`
_ROUTES = ("pulls/{}/comments", "pulls/{}/reviews", "issues/{}/comments")
_EDITS = "query=query($ids: [ID!]!) { nodes(ids: $ids) { ... on Comment { lastEditedAt } } }"
_MOST_NODES = 100


class GitHub(Reviewer):
    Options = AuthorOptions
    options: AuthorOptions
    needs_workspace = False
    repeats = False

    def check(self) -> None:
        if not shutil.which("gh", path=self.options.env.get("PATH")):
            raise ReviewError("gh is not on PATH. Install GitHub's CLI, and run `gh auth login`.")

    def notes(self, root: Path) -> Iterable[str]:
        return [
            "scoring the comments on merged pull requests understates recall: a bug that was "
            "caught and fixed before the merge never became a case"
        ]

    def review(self, stage: Stage) -> Review:
        number = stage.staged.pull_request or self._number(stage)
        pull = self._get(stage, f"pulls/{number}")[0]
        comments = [
            comment
            for route in _ROUTES
            for comment in self._get(stage, f"{route.format(number)}?per_page=100")
            if comment.get("state") != "PENDING"
        ]
        if not self.options.authors:  # the author's own remarks are no review
            comments = [comment for comment in comments if _login(comment) != _login(pull)]
        # After the merge, someone may be reporting the bug itself.
        merged = pull.get("merged_at")
        early = [comment for comment in comments if not merged or _date(comment) <= merged]
        warnings = []
        if late := len(comments) - len(early):
            warnings.append(f"{late} of the comments came after the merge, and were left out")
        if merged:
            warnings += self._date_reviews(stage, early)
            before = len(early)
            early = [comment for comment in early if (comment.get("updated_at") or "") <= merged]
            if edited := before - len(early):
                warnings.append(
                    f"{edited} of the comments were edited after the merge, and were left out"
                )
        if not early:
            warnings.append(f"nobody reviewed pull request {number}, so nothing was found")
        files = {"comments.json": json.dumps(early, indent=1).encode()}
        return Review(warnings=[*warnings, *hand_in(stage, files, self.options.authors)])

    def _date_reviews(self, stage: Stage, comments: list[dict[str, Any]]) -> list[str]:
        """Add `updated_at` to reviews, whose edits only GraphQL tells of. Returns warnings."""
        reviews = [x for x in comments if x.get("body") and "submitted_at" in x and "node_id" in x]
        for start in range(0, len(reviews), _MOST_NODES):
            batch = reviews[start : start + _MOST_NODES]
            ids = [word for review in batch for word in ("-f", f"ids[]={review['node_id']}")]
            argv = ["gh", "api", "graphql", *self._repository(stage)[1], *ids, "-f", _EDITS]
            try:
                nodes = json.loads(stage.run(argv, cwd=stage.root).stdout)["data"]["nodes"]
                for review, node in zip(batch, nodes, strict=True):
                    review["updated_at"] = node["lastEditedAt"]
            except (ValueError, LookupError, TypeError):
                return ["GitHub did not say whether its reviews were edited after the merge"]
        return []

    def _number(self, stage: Stage) -> int:
        """A rebased pull request leaves no trace in the clone."""
        pulls = self._get(stage, f"commits/{stage.commit}/pulls")
        if not (merged := sorted(filter(lambda x: x.get("merged_at"), pulls), key=_merged)):
            raise ReviewError(
                f"GitHub knows no merged pull request for {stage.commit[:10]}. Give the case a "
                "`Pull request`, or leave it out."
            )
        return int(merged[0]["number"])

    def _repository(self, stage: Stage) -> tuple[str, list[str]]:
        """OWNER/NAME, and the option of `gh` that names its host."""
        named = {**os.environ, **self.options.env}.get("GH_REPO") or stage.staged.repository
        *host, owner, name = f"/{named}".split("/")
        if not owner:
            raise ReviewError(
                "the clone's origin is not on GitHub. Set GH_REPO to OWNER/NAME under `env`."
            )
        is_own_host = host[1:] not in ([], ["github.com"])
        return f"{owner}/{name}", [f"--hostname={host[1]}"] if is_own_host else []

    def _get(self, stage: Stage, route: str) -> list[dict[str, Any]]:
        """Every page of a route of the repository."""
        repository, host = self._repository(stage)
        argv = ["gh", "api", f"repos/{repository}/{route}", "--paginate", *host]
        done = stage.run(argv, cwd=stage.root)
        if not done.code:
            found = json_documents(done.stdout.strip())
            return [found] if isinstance(found, dict) else objects(found)
        message = f"gh could not fetch {repository}/{route.partition('?')[0]}: {done.complaint}"
        if done.code == _NOT_LOGGED_IN or "HTTP 401" in done.stderr:
            raise CredentialsError(message)
        raise (RateLimitError if re.search("(?i)rate limit", done.stderr) else ReviewError)(message)


def _login(item: dict[str, Any]) -> str:
    return account((item.get("user") or {}).get("login") or "")


def _date(comment: dict[str, Any]) -> str:
    return str(comment.get("created_at") or comment.get("submitted_at") or "")


def _merged(pull: dict[str, Any]) -> str:
    return str(pull["merged_at"])
