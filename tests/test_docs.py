import re
import runpy
import tomllib
from pathlib import Path

from petpatterns.study.settings import study_file

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]


def test_the_settings_reference_is_current():
    generated = runpy.run_path(str(ROOT / "docs/make_settings.py"))["reference"]()
    assert (ROOT / "docs/settings.md").read_text(encoding="utf-8") == generated


def test_every_study_file_in_the_docs_is_valid():
    examples = [
        text
        for page in PAGES
        for text in re.findall(r"```toml[^\n]*\n(.*?)```", page.read_text("utf-8"), re.S)
    ]
    assert len([study_file().model_validate(tomllib.loads(text)) for text in examples]) > 5


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
