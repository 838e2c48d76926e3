"""The shape of the source, which `docs/architecture.md` describes."""

import ast
import re
from collections import Counter
from pathlib import Path

import hotrank

SOURCE = Path(hotrank.__file__).parent
TREES = {path.relative_to(SOURCE): ast.parse(path.read_bytes()) for path in SOURCE.rglob("*.py")}


def test_no_folder_is_crowded():
    files = (path for path in SOURCE.rglob("*.*") if path.parent.name != "__pycache__")
    assert max(Counter(path.parent for path in files).values()) <= 18


def test_a_public_class_name_has_one_meaning():
    nodes = (node for tree in TREES.values() for node in tree.body)
    names = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, uses in names.items() if uses > 1 and name[0] != "_"] == []


def test_only_the_command_line_spells_flags():
    """Elsewhere a message holds an `Option`. A report and a query's heading print commands."""
    exempt = ("cli", "errors.py", "report/page.py", "sql/heading.py")
    flags = [
        (str(path), node.value)
        for path, tree in TREES.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Constant)
        and re.search(r"(?<!hotrank )(?<![\w-])--[a-z]", str(node.value))
        and not path.as_posix().startswith(exempt)
    ]
    assert flags == []
