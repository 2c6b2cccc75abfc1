"""A `command` judge for mining. It logs each prompt to prompts.log.

It takes every commit for a fix that does not start with "Add" or "Start". It names the candidate
whose subject has "guilty", else the first. The fixed function's name decides the rest.
"""

import json
import re
import sys
import time
from pathlib import Path

prompt = sys.stdin.read()
if "## commits" in prompt:
    listed = re.findall(r"(?m)^(\d+)\. (?!Add|Start)", prompt)
    sys.exit(print(json.dumps({"fixes": listed, "total_cost_usd": 0.01})))
with Path("prompts.log").open("a") as log:
    log.write(json.dumps(prompt) + "\n")
if "def crash" in prompt:
    sys.exit("out of order")
if "def slow" in prompt:
    time.sleep(0.5)
candidates = re.findall(r"## candidate\w*\n`+\n(\w+) (.*)", prompt)
culprit = next((sha for sha, subject in candidates if "guilty" in subject), candidates[0][0])
answer = {
    "reason": "Seen in the diff.",
    "culprit": "" if "def older" in prompt else culprit,
    "is_bug": "def feature" not in prompt,
    "foreseeable": "def hidden" not in prompt,
    "title": "Full carts bounce",
    "symptom": "A full cart is refused",
    "cause": "The check uses < for <=.",
    "severity": "minor" if "def looks" in prompt else "important",
    "pattern_type": "boundary-check",
}
print(json.dumps(answer | {"total_cost_usd": 0.01}))
