"""The derivations show today's code and numbers, in forms that GitHub renders."""

import ast
import re

import pytest

from docs.refresh import DERIVATIONS, ROOT
from docs.refresh.pages import pages, quoted_places, refreshed
from docs.refresh.quotes import LostAnchor

TEXTS = {page: page.read_text(encoding="utf-8") for page in pages()}
MATH = re.compile(r"^```math\n.*?^```$|\$`[^`\n]+`\$", re.M | re.S)
each_page = pytest.mark.parametrize("page", TEXTS, ids=lambda page: page.stem)

SOURCE = '''\
def layer(x):
    """Doubles y."""
    z = x + 1  # not y yet
    # Why.
    y = 2 * z
    return y
'''
PAGE = """\
<!-- code layer.py layer from y -->
<!-- end -->
<!-- code layer.py layer -->
stale
<!-- end -->
"""


@each_page
def test_the_code_and_numbers_are_fresh(page):
    assert TEXTS[page] == refreshed(TEXTS[page]), "run `python -m docs.refresh`"


def test_every_layer_is_quoted_from_its_first_line():
    quoted = {place for text in TEXTS.values() for place in quoted_places(text)}
    passes = {
        (file.relative_to(ROOT).as_posix(), node.name, "")
        for file in (ROOT / "engine" / "layers").glob("*.py")
        for node in ast.parse(file.read_text(encoding="utf-8")).body
        if isinstance(node, ast.FunctionDef) and not node.name.startswith("_")
        if node.name in ("forward", "backward") or "ops" in [a.arg for a in node.args.args]
    }
    assert len(passes) > 10
    assert passes - quoted == set()


def test_the_index_lists_every_page():
    for page in DERIVATIONS.glob("*.md"):
        assert f"]({page.name})" in TEXTS[DERIVATIONS / "README.md"] or page.stem == "README"


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))], ids=lambda page: page.stem
)
def test_links_lead_somewhere(page):
    text = re.sub(r"^```.*?^```$", "", page.read_text(encoding="utf-8"), flags=re.M | re.S)
    for path, section in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists()
        if section:
            headings = re.findall(r"^#+ (.+)", target.read_text(encoding="utf-8"), re.M)
            assert section in [
                re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings
            ]


@each_page
def test_github_can_render_the_mathematics(page):
    """Its Markdown alters what stands between bare dollars, and it forbids some macros."""
    assert "$" not in MATH.sub("", TEXTS[page])
    for latex in MATH.findall(TEXTS[page]):
        assert not re.search(r"[<>|]|\\(operatorname|mbox|phantom|newcommand|def)\b", latex)


def quotes_of(source, folder, page=PAGE):
    (folder / "layer.py").write_text(source)
    return re.findall(r"```python\n(.*?)\n```", refreshed(page, folder), re.S)


def test_quotes_share_out_a_function_and_follow_its_edits(tmp_path):
    second, first = quotes_of(SOURCE, tmp_path)
    assert (first, second) == (SOURCE.split("\n    # Why")[0], "# Why.\ny = 2 * z\nreturn y")
    edited = "import math\n" + SOURCE.replace(
        "y = 2 * z", "y = (\n        3 * z\n    )\n    y += 1"
    )
    assert quotes_of(edited, tmp_path) == [
        "# Why.\ny = (\n    3 * z\n)\ny += 1\nreturn y",
        first,
    ]


@pytest.mark.parametrize("block", ["for _ in x:", "def step():"])
def test_a_quote_can_begin_at_whatever_block_holds_its_anchor(tmp_path, block):
    source = f"def layer(x):\n    z = x\n    {block}\n        z += 1\n        y = z\n"
    second, _ = quotes_of(source, tmp_path, PAGE.replace("from y", "around y"))
    assert second == f"{block}\n    z += 1\n    y = z"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [(" y", " out", "`from y` no longer"), ("layer", "unit", "defines layer")],
)
def test_a_lost_anchor_is_named(tmp_path, old, new, message):
    with pytest.raises(LostAnchor, match=message):
        quotes_of(SOURCE.replace(old, new), tmp_path)
