"""The source's layout, beyond the layers that import-linter checks."""

import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parents[2]
PACKAGE = ROOT / "src" / "review_backtest"


def test_no_module_is_in_an_import_circle():
    paths = (x for x in PACKAGE.rglob("*.py") if x.name != "__init__.py")
    modules = {".".join(x.relative_to(PACKAGE.parent).with_suffix("").parts): x for x in paths}

    def imported(name):
        for node in ast.walk(ast.parse(modules[name].read_text())):
            if isinstance(node, ast.ImportFrom):
                within = name.split(".")[: -node.level] if node.level else []
                home = ".".join([*within, *filter(None, [node.module])])
                yield from (home, *(f"{home}.{each.name}" for each in node.names))

    graph = {name: modules.keys() & set(imported(name)) for name in modules}
    assert set(TopologicalSorter(graph).static_order()) == modules.keys()


def test_the_architecture_names_every_folder_and_only_files_that_exist():
    named = set(re.findall(r"`([\w/]+(?:/|\.py))`", (ROOT / "docs/architecture.md").read_text()))
    homes = [ROOT, PACKAGE, *(x for x in PACKAGE.iterdir() if x.is_dir())]
    assert [x for x in named if not any((home / x).exists() for home in homes)] == []
    assert {f"{x.parent.name}/" for x in PACKAGE.glob("*/__init__.py")} <= named
