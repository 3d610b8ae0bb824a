"""Brings the pages at the repository's top into the site, and mends the links between the two places."""

from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).parents[1]
PAGES = {"README.md": "index.md", "CHANGELOG.md": "CHANGELOG.md", "CONTRIBUTING.md": "CONTRIBUTING.md"}


def on_files(files, config):
    for source, name in (PAGES | {"CITATION.cff": "CITATION.cff"}).items():
        text = (ROOT / source).read_text(encoding="utf-8").replace("](docs/", "](")
        files.append(File.generated(config, name, content=text))
    return files


def on_page_markdown(markdown, page, config, files):
    return markdown if "/" in page.file.src_uri else markdown.replace("](../", "](")
