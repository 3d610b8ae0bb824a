"""One scan on its way through the pipeline."""

from dataclasses import dataclass, field
from pathlib import Path

from petpatterns.imaging.checks import Measures
from petpatterns.study.scans import Scan


@dataclass
class Processed:
    scan: Scan
    failure: str = ""  # why a step could not be done
    folders: dict[str, Path] = field(default_factory=dict)  # of the steps done: anatomy, scan, warp, voxels
    measures: Measures = field(default_factory=Measures)
    faults: list[str] = field(default_factory=list)  # quality control's reasons to leave it out
    warnings: list[str] = field(default_factory=list)

    @property
    def usable(self) -> bool:
        return "voxels" in self.folders and (self.scan.kept or not self.faults)

    @property
    def status(self) -> str:
        return "failed" if not self.usable else "warning" if self.faults or self.warnings else "ok"

    @property
    def message(self) -> str:
        note = self.scan.note if self.usable else ""
        return " ".join(filter(None, [self.scan.choice, self.failure, *self.faults, *self.warnings, note]))
