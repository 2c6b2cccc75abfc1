"""A project whose reviewer is a real program that does only what its skill file tells it."""

import sys

from helpers import Repo, Site

SKILL = ".claude/skills/review-shop/SKILL.md"
NAMES = ["ledger", "invoice", "basket", "coupon", "parcel", "refund", "tariff", "voucher"]
NAMES += ["wallet", "pallet"]
SOURCE = """\
def export_{name}(path):
    stream = open(path)
    rows = stream.read()
{close}    return rows
"""
# `behave` fills in when it reports the leak, and when it adds noise.
SCRIPT = """\
import fcntl, json, pathlib, re, sys

def tally():
    with open({calls!r}, "a+") as calls:
        fcntl.flock(calls, fcntl.LOCK_EX)
        calls.write(f"{{name}} {{len(skill)}}\\n")
        calls.seek(0)
        return calls.read().splitlines().count(f"{{name}} {{len(skill)}}")

skill = pathlib.Path(sys.argv[1]).read_text()
name = re.search(r"b/(\\w+)\\.py", sys.stdin.read())[1]
call = tally()
if "crash" in skill:
    sys.exit("the reviewer crashed")
findings = []
if {catches}:
    text = f"export_{{name}} opens the {{name}} file and never closes it, so the stream leaks."
    findings.append(dict(path=f"{{name}}.py", line=2, severity="important", text=text))
if {rambles}:
    for text in ("Rename this module.", "Prefer tabs here.", "A docstring would help readers."):
        findings.append(dict(path="README.md", line=len(text), severity="minor", text=text))
print(json.dumps(dict(findings=findings)))
"""


class SkilledSite(Site):
    """One leaked file for each name. The project is a git repository too: `self.own`."""

    def __init__(self, root, cases=3, holdout=(), in_git=True):
        super().__init__(root)
        self.calls_file = root.parent / "calls.txt"
        self.repo.commit("Start", {"README.md": "A shop.\n" * 99})
        self.bugs = {}
        for name in NAMES[:cases]:
            path = f"{name}.py"
            bug = self.repo.commit(f"Add {name}", {path: SOURCE.format(name=name, close="")})
            fixed = SOURCE.format(name=name, close=f"    close_{name}(stream)\n")
            fix = self.repo.commit(f"Fix a file leak in the {name} export", {path: fixed})
            about = f"export_{name} opens the {name} file and never closes the stream."
            fields = {"holdout": "yes" * (name in holdout), "pattern_type": "resource-lifetime"}
            self.add_case(f"Leaky {name}", bug, fix, about, **fields)
            self.bugs[name] = bug
        self.behave()
        self.use_skill(SKILL, files=[".claude/skills"])
        self.write({".gitignore": "workspace\nreviews\nbacktest/results\nbacktest/learnings.md\n"})
        self.own = Repo(root) if in_git else None

    def use_skill(self, path, files, **config):
        run = f"{sys.executable} -IS review.py {{stage}}/{path}"
        reviewer = {"kind": "command", "run": run, "files": files}
        self.configure(**{"sandbox": False, "reviewers": {"team": reviewer}, **config})

    def behave(self, catches="name in skill", rambles="'ramble' in skill"):
        """Both are Python, over `name`, `skill` and `call`, which counts this review's trials."""
        calls = str(self.calls_file)
        self.write({"review.py": SCRIPT.format(calls=calls, catches=catches, rambles=rambles)})

    def teach(self, *words, message="Edit the skill"):
        files = {SKILL: "# Review\n\n" + "".join(f"- Check {word}.\n" for word in words)}
        return self.own.commit(message, files) if self.own and message else self.write(files)

    @property
    def calls(self):
        """The module of each review that was made."""
        return self.calls_file.read_text().split()[::2] if self.calls_file.exists() else []
