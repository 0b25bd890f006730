"""Runs each page's samples from top to bottom, in one empty folder.

Every `python` block runs. One that starts with a comment such as `# my_ops.py` is saved under that
name instead. A block of `tflite-ops` commands runs if its fence says `sh run`.
"""

import re
import shlex
import textwrap
from pathlib import Path

import pytest
from support.commands import python

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^ *```(python|sh run)\n(.*?)^ *```$", re.DOTALL | re.MULTILINE)
PAGES = [*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/**/*.md"))]


def steps(page):
    text = page.read_text(encoding="utf-8")
    for block in BLOCK.finditer(text):
        code = textwrap.dedent(block[2])
        if block[1] == "sh run":
            for line in code.replace("\\\n", " ").splitlines():
                program, *arguments = shlex.split(line, comments=True)
                assert program == "tflite-ops"
                yield f"assert __import__('tflite_ops.cli').cli.main({arguments!r}) == 0"
        elif file := re.match(r"# (\w+\.py)\n", code):
            yield f"__import__('pathlib').Path({file[1]!r}).write_text({code!r})"
            yield "__import__('importlib').invalidate_caches()"
        else:
            yield code


@pytest.mark.parametrize("page", [p for p in PAGES if any(steps(p))], ids=lambda page: page.name)
def test_samples_run(page, tmp_path):
    script = tmp_path / "samples_of_the_page.py"
    script.write_text("\n".join(steps(page)), encoding="utf-8")
    done = python(script, cwd=tmp_path)
    assert done.returncode == 0, done.stderr[-4000:]


def test_links_lead_somewhere():
    broken = [
        f"{page.name}: {target}"
        for page in PAGES
        for target in re.findall(r"\]\(([\w./-]+)(?:#[\w-]*)?\)", page.read_text(encoding="utf-8"))
        if not (page.parent / target).exists()
    ]
    assert not broken
