"""ITK transform files. They and DICOM are in LPS coordinates."""

from pathlib import Path

import numpy as np

from petpatterns.core.image import Array

LPS = np.diag([-1.0, -1.0, 1.0, 1.0])


def write_transform(path: Path, transform: Array) -> None:
    lps = LPS @ transform @ LPS
    parameters = " ".join(f"{value:.10g}" for value in (*lps[:3, :3].ravel(), *lps[:3, 3]))
    path.write_text(
        "#Insight Transform File V1.0\n#Transform 0\nTransform: AffineTransform_double_3_3\n"
        f"Parameters: {parameters}\nFixedParameters: 0 0 0\n"
    )
