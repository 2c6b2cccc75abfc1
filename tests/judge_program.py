"""A `command` judge. It logs each prompt to prompts.log, and answers as answer.txt says."""

import json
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
elif "commit" in fields:
    print(json.dumps({"reason": "Seen in the diff.", "commit": "1" if answer == "yes" else "none"}))
else:
    verdict = {"reason": "Read with care.", "same_bug": answer == "yes"}
    print(json.dumps(dict.fromkeys(fields, verdict)))
