"""Changing one text in a YAML file, and no other byte of it."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

import yaml

from review_backtest.support.errors import FileError
from review_backtest.support.yamlfile import Keys, YamlFile, key_name


class YamlText:
    def __init__(self, content: bytes, path: Path, at: Keys) -> None:
        self._whole, self._path, self._at = content.decode(), path, at
        self._newline = "\r\n" if "\r\n" in self._whole else "\n"
        self._key, self._node = self._find(self._whole)
        self.text: str = self._node.value
        self.file_with(f"{self.text}\nMore.\n")  # a fault shows before anything is paid for

    def file_with(self, text: str) -> bytes:
        """As a `|` block where that reads back as the same text, and else in quotes."""
        start, end = self._node.start_mark.index, self._node.end_mark.index
        for written, rest in self._ways(text, self._whole[start:end], self._whole[end:]):
            whole = self._whole[:start] + written.replace("\n", self._newline) + rest
            try:
                if self._find(whole)[1].value == text:
                    return whole.encode()
            except FileError:
                continue
        raise self._cannot_edit()

    def _ways(self, text: str, old: str, rest: str) -> Iterator[tuple[str, str]]:
        """How to write the text, each with what then follows it in the file."""
        is_block = self._node.style in ("|", ">")
        header, _, body = old.partition("\n")
        if is_block:  # its node takes in the blank lines below it
            rest = old[len(old.rstrip()) :].lstrip(" \t") + rest
            comment = re.sub(r"^\S+", "", header.rstrip())
        else:
            comment = re.split(r"[\r\n]", rest)[0]
            rest = rest[len(comment) :]
        own = re.search(r"(?m)^ +(?=\S)", body) if is_block else None
        indent = own[0] if own else " " * (self._key.start_mark.column + 2)
        lines = [indent + line if line else "" for line in text.removesuffix("\n").split("\n")]
        header = "|" if text.endswith("\n") else "|-"
        yield "\n".join([header + comment, *lines]), rest or self._newline
        yield json.dumps(text, ensure_ascii=False) + comment, rest

    def _find(self, whole: str) -> tuple[yaml.Node, yaml.ScalarNode]:
        key = node = YamlFile.parse(whole, self._path).root
        for step in self._at:
            if isinstance(node, yaml.SequenceNode) and isinstance(step, int):
                node = node.value[step]
            else:
                pairs = node.value if isinstance(node, yaml.MappingNode) else []
                named = (pair for pair in pairs if key_name(pair[0].value) == key_name(step))
                key, node = next(named, (None, None))
        # An anchor's text may be used elsewhere too.
        if not (key and isinstance(node, yaml.ScalarNode)) or whole[node.start_mark.index] == "&":
            raise self._cannot_edit()
        return key, node

    def _cannot_edit(self) -> FileError:
        remedy = "Write it out there as a `|` block, with no anchor or alias."
        return FileError(self._path, None, f"its {self._at[-1]} cannot be edited. {remedy}")
