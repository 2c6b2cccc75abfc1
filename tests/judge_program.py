"""A `command` judge. It logs each prompt to prompts.log, and answers as answer.txt says."""

import json
import re
import sys
from pathlib import Path

prompt = sys.stdin.read()
with Path("prompts.log").open("a") as log:
    log.write(json.dumps(prompt) + "\n")
fields = json.loads(prompt.splitlines()[-1])["properties"]
answer = Path("answer.txt").read_text()
if answer == "crash":
    sys.exit("out of credit")
if answer not in ("yes", "no"):
    print(answer)
elif "reports" in fields:
    shown = re.findall(r"## finding_(\d+)\n`+\n(?:\S+\n)?(.*)", prompt) * (answer == "yes")
    reports = [{"finding": n, "quote": words, "reason": "Read with care."} for n, words in shown]
    print(json.dumps({"defect": "Read with care.", "reports": reports}))
elif "claim_1" in fields:
    # A claim says itself what it is, and which line must be there for that to hold.
    rulings = {}
    code = prompt.partition("## code\n")[2].partition("## older_code")[0]
    for n, path, text in re.findall(r"## claim_(\d+)\n`+\n([^:\n]+)\S*\n(?s:(.*?))\n`+\n", prompt):
        kind, quote = re.search(r"A (\w+) while: (.*)|$", text).groups()
        verdict = kind if quote and quote in code else "wrong" if kind else "unknown"
        quote = quote if verdict == kind else "import json"
        ruling = {"reason": "Read the code.", "path": path, "quote": quote, "verdict": verdict}
        rulings[f"claim_{n}"] = ruling | {"same_as": 0}
    print(json.dumps(rulings))
elif "finished" in fields:
    rows = re.findall(r"(?m)^(\d+)\|.*?(\S+\.py):(\d+)", prompt)
    found = [{"rows": [[n, n]], "path": path, "line": line} for n, path, line in rows]
    print(json.dumps({"findings": found, "finished": True}))
elif "why_missed" in fields:
    lesson = dict.fromkeys(fields, "Growing quantities")
    print(json.dumps(lesson | {"check": "Confirm that each multiplier in a loop exceeds one."}))
elif any(name.startswith("finding_") for name in fields):
    verdict = {"reason": "Seen in the diff.", "commit": "1" if answer == "yes" else "none"}
    verdict |= {"kind": "defect", "same_as": "none"}
    print(json.dumps(dict.fromkeys(fields, verdict)))
