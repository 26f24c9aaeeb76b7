import ast
import re
from pathlib import Path

import audition
from audition.gateway.console import advice


def messages():
    """Every string of the package, with an id for each value in an f-string."""
    for file in Path(audition.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text())) if file.name != "advice.py" else ():
            if isinstance(node, ast.JoinedStr):
                yield "".join(p.value if type(p) is ast.Constant else "a_v1" for p in node.values)
            elif isinstance(node, ast.Constant) and isinstance(node.value, str):
                yield node.value


def test_each_rewording_still_has_its_message():
    text = "\n".join(messages())
    assert [pattern for pattern in advice._REWORDINGS if not re.search(pattern, text)] == []
