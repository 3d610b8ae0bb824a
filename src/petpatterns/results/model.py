"""model.npz: all that scoring a new scan needs, and nothing about any one subject."""

import io
import json
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from petpatterns.core.analysis import Analysis
from petpatterns.core.errors import InputError
from petpatterns.core.image import Array
from petpatterns.core.template import Template
from petpatterns.io.stored import json_text, read_arrays
from petpatterns.results.formats import FORMAT_VERSION, check_version


@dataclass(frozen=True)
class Model:
    template: Template
    settings: dict[str, Any]  # as in a study file, without paths or subjects
    analyses: list[Analysis]  # each with its `summary` and `fitted`
    controls: list[dict[str, Any]]  # tracer, region, measure (left, right or asymmetry), n, mean and sd
    atlas: dict[str, Array]  # empty unless the study used one

    def to_bytes(self) -> bytes:
        contents = {
            "settings": self.settings,
            "analyses": [a.summary for a in self.analyses],
            "controls": self.controls,
        }
        arrays: dict[str, Any] = self.template.arrays() | {
            "contents": json_text(contents),
            "format_version": FORMAT_VERSION,
        }
        arrays |= {f"atlas/{name}": array for name, array in self.atlas.items()}
        for number, analysis in enumerate(self.analyses):
            arrays |= {f"analysis{number}/{name}": array for name, array in analysis.fitted.items()}
        buffer = io.BytesIO()
        (np.savez_compressed if self.atlas else np.savez)(buffer, **arrays)
        return buffer.getvalue()


def read_model(path: Path) -> Model:
    arrays = _stored_arrays(path / "model.npz" if path.is_dir() else path, "contents")
    contents = json.loads(str(arrays["contents"]))

    def part(prefix: str) -> dict[str, Array]:
        return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}

    analyses = [
        Analysis(summary, fitted=part(f"analysis{number}/"))
        for number, summary in enumerate(contents["analyses"])
    ]
    return Model(
        Template.from_arrays(arrays), contents["settings"], analyses, contents["controls"], part("atlas/")
    )


def read_template(path: Path) -> Template:
    """From a model file, a results folder, or its template folder or a file in that."""
    places = (path / "template/template.npz", path / "template.npz", path.with_name("template.npz"))
    file = path if path.suffix == ".npz" else next((place for place in places if place.is_file()), path)
    return Template.from_arrays(_stored_arrays(file, "template_masks"))


def _stored_arrays(path: Path, needed: str) -> dict[str, Array]:
    fix = "Give the model.npz or the results folder of a finished run"
    try:
        arrays = read_arrays(path)
    except (OSError, ValueError, EOFError, TypeError, zipfile.BadZipFile) as error:
        raise InputError.at(path, "it is missing, damaged or not from petpatterns", fix) from error
    if "format_version" in arrays:
        check_version(path, arrays["format_version"].tolist())
    if needed not in arrays:
        raise InputError.at(path, "it is not a model from petpatterns", fix)
    return arrays
