"""The stock words of headings and fields, and what each says about the text under it."""

import re
from typing import Literal

from review_backtest.reading import severities

# `summary` and `advice` restate findings, and `other` never holds any.
Topic = Literal["findings", "dropped", "other", "summary", "advice", "neutral"]
Field = Literal[
    "severity", "place", "line", "perspective", "category", "title", "body", "remedy", "status",
    "id", "repeat", "ignored",
]  # fmt: skip

_FIELDS: dict[Field, str] = {
    "severity": "severity|sev|priority|level|importance|重要度|深刻度|重大度|優先度",
    "place": r"locations?|files?|(file ?)?path|file ?name|where|affected (files?|code)|at"
    r"|(file|path) ?(:|/|&|and) ?lines?|場所|位置|ファイル|(該当|対象)(箇所|ファイル)|箇所",
    "line": r"lines?|line (numbers?|range)|行|行番号",
    "perspective": "perspectives?|agents?|reviewers?|lens|found by|パースペクティブ|観点|視点",
    "category": "category|type|kind|area|rule|カテゴリー?|種別|分類",
    "title": "title|タイトル|件名",
    "body": "description|issue|problem|finding|concern|bug|comment|message|details?|explanation"
    "|what|what(.s| is) wrong|why( it matters)?|impact|risk|evidence|verification|reason(ing)?"
    "|rationale|root cause|((exploit|failure) )?scenario|(current )?code|example|trigger"
    "|説明|内容|問題点?|詳細|指摘(内容|事項)?|影響|理由|根拠|検証",
    "remedy": "suggestion|((suggested|proposed|recommended) )?(fix|change|solution)|how to fix"
    r"|action (required|needed)|recommendation|remediation|alternative"
    "|提案|修正(案|方法)?|改善案|対応案?|対策|推奨",
    "status": "status|outcome|result|verdict|disposition|fact.check|判定|結果|状態",
    "id": "#|id|no|番号",
    "ignored": "conf|confidence( score)?|score|effort|count|total|確信度|信頼度|件数",
    "repeat": "prompt for ai agents?",
}
_FIELD_NAMES = {name: re.compile(words, re.IGNORECASE) for name, words in _FIELDS.items()}
_FIELD = re.compile(
    r"[^\w`\[]{0,6}([^:：*`\n]{1,32}?)[*_]*\s?[:：](?:[*_]+(?=\s|$))?\s*(.*)", re.DOTALL
)

_CONCERNS = (
    r"issues?|findings?|problems?|bugs?|concerns?|defects?|risks?|comments?|vulnerabilit(y|ies)"
    r"|focus areas|observations?|weakness(es)?|violations?|regressions?|improvements?"
)
_FILLER = (
    rf"{_CONCERNS}|{severities.ANY}|\d+|an?|the|and|or|of|for|to|in|on|by|with|from|after|during"
    r"|as|at|due|i|we|it|is|s|are|was|were|that|this|these|what|here|some|all|few|one|two|three"
    r"|four|five"
    r"|following|other|additional|further|key|main|top|full|final|overall|general|specific|inline"
    r"|potential|possible|confirmed|verified|new|detailed|details?|found|identified|items?|points?"
    r"|things|list|logs?|code|pr|pull|request|reviews?|short|long|term|severity|priority|but|show"
    r"|candidates?|areas?|aspects?|must|should|could|fix|before|merge|merging|needs?|attention"
    r"|required|recommended|actionable|posted|executive|quick|please|address|consider|have|has"
)
_TOPICS: dict[Topic, tuple[str, str]] = {
    "dropped": (
        r"dropped|dismissed|discarded|rejected|excluded|suppressed|withdrawn|retracted|refuted"
        r"|filtered( out)?|ruled out|false (positives?|alarms?)|fact check(ed|ing)?|non issues?"
        r"|not (issues|bugs|an issue|reported|flagged|raised)|(considered|checked|investigated)"
        r" (and|but) \w+( out)?|low confidence",
        "除外|却下|棄却|誤検|取り下げ|ファクトチェック",
    ),
    "other": (
        r"strengths?|positives?( \w+)?|praise|highlights|kudos|good( \w+)?|health score data"
        r"|looks? (good|fine|right)|(done|works|went) well|well done|liked?|debate|references"
        r"|legend|scores?"
        r"|knowledge base references|(changed|reviewed) (files|changes)|files( \w+)?|scope|checked"
        r"|checklist|method(ology)?|metadata|statistics|walkthrough|resolved|already fixed"
        r"|(test plan|verification performed|(review )?plan)|(no|zero) (issues|findings|problems)",
        "良い|良かった|よい点|評価できる|長所|強み|ディベート|スコア|参照|対象ファイル|確認した|凡例",
    ),
    "advice": (
        r"recommendations?|actions?( plan)?|next steps|follow ups?|to ?do|(open )?questions?"
        r"|(suggested )?(order( of fixes)?|priorities|priority (list|order))|recap",
        "推奨|次のステップ|アクション|質問",
    ),
    "summary": (
        r"(change )?summary|overview|verdict|conclusions?|assessment|tl dr|changes|context"
        r"|background",
        "概要|まとめ|総評|要約|サマリー|結論|総合",
    ),
    "findings": (
        rf"{_CONCERNS}|{severities.ANY}|requested changes|changes requested",
        f"指摘|問題|検出|懸念|課題|バグ|不具合|改善|{severities.ANY}",
    ),
    "neutral": (r"reviews?|reviewer guide|report|details?|analysis|results?", "レビュー|詳細"),
}
_ENGLISH = {
    topic: re.compile(rf"(?:(?:{_FILLER}) )*(?:{words})(?: (?:{_FILLER}))*")
    for topic, (words, _) in _TOPICS.items()
}
_LINKED_ON = re.compile(r" (?:after|by|due|during|because|since|as|of|for|per|before|that)\b.*")
_ANGLES = re.compile(
    r"security|performance|concurrency|correctness|style|testing|tests?|test coverage|design"
    r"|documentation|maintainability|readability|reliability|architecture|error handling|logic"
    r"|code (quality|health)( and style)?|resource management|execution flow|platform constraints"
    r"|implementation quality|strategic alignment|compatibility|セキュリティ|パフォーマンス|並行性"
)
_WITHDRAWN = re.compile(
    r"(?i)\W*(dropped|dismissed|rejected|excluded|suppressed|withdrawn|retracted|refuted"
    r"|false[ _-]positive|invalid|除外|却下|誤検)"
)
_UPHELD = re.compile(r"(?i)\W*(kept|confirmed|verified|downgraded|upgraded|retained|merged|維持)")
_PLACEHOLDER = re.compile(
    rf"(?i)[\W_]*(none( \w+){{0,3}}|no (\w+ )?({_CONCERNS})( found)?|n/?a|nil|nothing"
    r"|(特に|該当)?(なし|ありません)|\d*件?)[\W_]*"
)


def is_withdrawn(status: str) -> bool:
    return bool(_WITHDRAWN.match(status))


def is_upheld(status: str) -> bool:
    """In a fact-check log: the finding stayed in the review."""
    return bool(_UPHELD.match(status))


def is_placeholder(text: str) -> bool:
    """A dash, a bare count or "None found", where a finding or a path would stand."""
    return len(text) < 40 and bool(_PLACEHOLDER.fullmatch(text))


def field_named(name: str) -> Field | None:
    name = re.sub(r"^\W+(?=\w)|( \([\w -]+\)|\(s\)|\.)$", "", name.strip(" *_:："))
    return next((kind for kind, names in _FIELD_NAMES.items() if names.fullmatch(name)), None)


def split_field(line: str) -> tuple[Field, str] | None:
    """`- **Severity**: High` as its kind and its value."""
    found = _FIELD.match(line)
    kind = found and field_named(found[1])
    return (kind, found[2].strip()) if found and kind else None


def topic_of(heading: str) -> Topic | None:
    """What a heading announces. None if it is not a stock heading, such as a finding's title."""
    label = _label(heading)
    if heading.endswith(":") and label.count(" ") > 2 and (topic := _introduced(heading)):
        return topic
    if not label or len(label) > 80:
        return None
    if not label.isascii():
        is_sentence = len(label) > 14 or re.search("[がをに]|ない$|る$", label)
        fits = (topic for topic, (_, words) in _TOPICS.items() if re.search(words, label))
        return None if is_sentence else next(fits, None)
    # In "High: due dates skip a day", what follows the colon is a title.
    is_title = re.search(r"\w\W{0,3}: +\S+ \S", heading[:200])
    for candidate in (label,) if is_title else (label, _LINKED_ON.sub("", label)):
        for topic, pattern in _ENGLISH.items():
            if pattern.fullmatch(candidate):
                listed = topic == "summary" and re.search(rf"\b({_CONCERNS})\b", candidate)
                return "findings" if listed else topic
    is_plural = label.endswith("s") and re.fullmatch(rf"(\w+ ){{1,3}}({_CONCERNS})", label)
    return "findings" if is_plural and not re.match(r"[a-z]{0,3}\d|no ", label) else None


def _introduced(sentence: str) -> Topic | None:
    """What a sentence such as "I see three problems:" leads up to."""
    label = _label(re.split(r"[.!] ", sentence)[-1])
    if re.search(rf"\b({_TOPICS['dropped'][0]})\b", label) and re.search(
        r"\b(i|we|these)\b", label
    ):
        return "dropped"
    is_announced = re.search(rf"\b({_CONCERNS})(?<=s)\b|\b(one|1) (\w+ )?({_CONCERNS})", label)
    is_denied = re.search(r"\b(no|not|any|for|fix(es|ed)|address(es|ed)|resolve[sd])\b", label)
    return "findings" if is_announced and not is_denied else None


def angle_of(heading: str, *, known: bool = False) -> str | None:
    """The perspective that a heading names. With `known`, only one of the usual ones."""
    label = re.sub(rf"^\d+ | ({_CONCERNS}|review|perspective|considerations)$", "", _label(heading))
    if _ANGLES.fullmatch(label) or (not known and 0 < len(label.split()) <= 3):
        return slug(label)
    return None


def slug(text: str) -> str | None:
    """The first perspective in a list of them, in lower case with hyphens."""
    first = re.split(r"[,、;(（]| and | \+ | / ", text.strip("[]( "), maxsplit=1)[0]
    return "-".join(re.findall(r"[^\W_]+", first.lower()))[:60] or None


def _label(heading: str) -> str:
    """Its words, without decoration, a count or a remark in brackets."""
    heading = re.sub(r"(?<=\S)\s*[(（][^)）]*[)）]|'", " ", heading[:200].lower())
    return " ".join(re.findall(r"[^\W_]+", heading))
