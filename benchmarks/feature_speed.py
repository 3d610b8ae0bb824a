"""Every feature on a small and a large study, by the command and from Python, as Markdown tables.

Usage: PETPATTERNS_DATA=... python benchmarks/feature_speed.py WORK_FOLDER [images] [commands] [functions]
Python's times are those of a session that has loaded its libraries.
"""

import io
import shutil
import time
from contextlib import redirect_stderr
from dataclasses import replace
from functools import partial

import pandas as pd
from pipeline_speed import ATLAS, FDG, HRRT, PETPATTERNS, made, measured, run_sections, simulated, warm

from petpatterns import PCLasso, ProgressionDMD, compare_models, load, plan_trial, plot, predict, run
from petpatterns.simulation.camera import Camera
from petpatterns.simulation.scanner import Scanner
from petpatterns.simulation.study import Simulation

NO_MRI = ["t1", "segmentation"]


def seconds(call):
    with redirect_stderr(io.StringIO()):
        start = time.perf_counter()
        call()
        return time.perf_counter() - start


def both_ways(out, call, *arguments):
    """Cells for the command and the function. Each starts with no `out`."""
    shutil.rmtree(out, ignore_errors=True)
    cost = measured(*PETPATTERNS, *arguments, "--out", out)
    shutil.rmtree(out)
    return f"{cost.seconds:.1f} s, {max(cost[1:]):.0f} MB | {seconds(partial(call, out=out)):.1f} s"


def part_of(folder, count, settings="", without=()):
    """A study of so many of the scans, evenly through the table."""
    scans = pd.read_csv(folder / "scans.csv").drop(columns=list(without), errors="ignore")
    scans.iloc[[k * len(scans) // count for k in range(count)]].to_csv(folder / f"{count}.csv", index=False)
    study = folder / f"{count}.toml"
    study.write_text(f'scans = "{count}.csv"\nclinical = "clinical.csv"\n{settings}\n{ATLAS}')
    return study


def header(*columns):
    print(f"| {' | '.join(columns)} |\n{'|---' * len(columns)}|")


def print_rows(columns):
    for name, cells in pd.DataFrame(columns).iterrows():
        print(f"| {name} | {' | '.join(cells)} |")


def images(work):
    static = simulated(work / "static", 50, Scanner(**HRRT))
    dynamic = simulated(work / "dynamic", 12, Scanner(**HRRT, dynamic=True))
    brains = made(work / "brains", FDG)
    spect = made(work / "spect", replace(FDG, tracers=["FP-CIT"], scanner=Camera()))
    header("`run`", "Scans", "Command", "Python", "Scans", "Command", "Python")
    for name, folder, counts, settings, without in (
        ("static HRRT, own labels", static, (6, 50), "", ()),
        ("a T1 alone", static, (6, 50), "", ["segmentation"]),
        ("no MRI", static, (6, 50), "", NO_MRI),
        ("partial-volume correction", static, (6, 50), "tracers.DTBZ.partial_volume_fwhm_mm = 2.6", ()),
        ("the paper protocol", static, (6, 50), 'protocol = "paper"', ()),
        ("dynamic HRRT, SRTM2", dynamic, (2, 6), 'tracers.DTBZ.measure = "bpnd"', ()),
        ("DaTscans", spect, (6, 50), "", NO_MRI),
        ("whole-brain FDG, own labels", brains, (6, 50), "", ()),
        ("whole-brain FDG, no MRI", brains, (6, 50), "", NO_MRI),
    ):
        cells = []
        for study in (part_of(folder, count, settings, without) for count in counts):
            warm(folder)
            cells += [study.stem, both_ways(work / "timed", partial(run, study), "run", study)]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def followed(work):
    """Studies of about 50 and 500 scans: two sites, repeat visits and every kind of analysis."""
    for patients, controls in ((12, 12), (130, 40)):
        simulation = Simulation(9002, patients, controls, ["DTBZ"], Scanner(3.0), followed=True)
        clinical = pd.read_csv((folder := made(work / f"followed-{patients}", simulation)) / "clinical.csv")
        clinical["site"] = ["ab"[code % 2] for code in pd.factorize(clinical["subject"])[0]]
        clinical.to_csv(folder / "clinical.csv", index=False)
        yield folder


def commands(work):
    print(f"--help: {measured(*PETPATTERNS, '--help').seconds:.1f} s")
    columns = {}
    for folder in followed(work):
        study, out, new = folder / "study.toml", folder / "results", folder / "new.csv"
        scans, scored = pd.read_csv(folder / "scans.csv"), work / "timed"
        rows = {"`run`": both_ways(out, partial(run, study), "run", study)}
        again = measured(*PETPATTERNS, "run", study).seconds
        rows["`run` again, unchanged"] = f"{again:.1f} s | {seconds(partial(run, study)):.1f} s"
        rows["`check`"] = f"{measured(*PETPATTERNS, 'check', study).seconds:.1f} s | "
        settings = study.read_text()
        study.unlink()
        rows["`init`"] = f"{measured(*PETPATTERNS, 'init', folder).seconds:.1f} s | "
        study.write_text(settings)
        controls = scans[scans["subject"].str.startswith("HC")].drop_duplicates("subject")
        for name, chosen, options in (
            ("`predict`, one scan", scans[-1:], []),
            ("`predict`, a tenth of the scans", scans[::10], []),
            ("`predict --calibrate`, the controls", controls, ["--calibrate"]),
        ):
            chosen.to_csv(new, index=False)
            call = partial(predict, out, new, folder / "clinical.csv", calibrate=bool(options))
            rows[name] = both_ways(
                scored, call, "predict", out, new, "--clinical", folder / "clinical.csv", *options
            )
        columns[f"{len(scans)} scans"] = rows
    header("", *(f"{size}: {way}" for size in columns for way in ("command", "Python")))
    print_rows(columns)


def functions(work):
    columns = {}
    for folder in followed(work):
        results = run(folder / "study.toml")
        matrix = results.matrix("DTBZ", "putamen", "better")
        data, subjects = (matrix.values, matrix.rows["duration"]), matrix.rows["subject"]
        calls = {
            "`load`, with every analysis": lambda results=results: load(results.folder).analyses,
            "`plot`": partial(plot, results),
            "`compare_models`": partial(compare_models, *data, groups=subjects),
            "`PCLasso.fit`": partial(PCLasso().fit, *data, subjects),
            "`ProgressionDMD.fit`": partial(ProgressionDMD(floor=matrix.floor).fit, *data, subjects),
            "`plan_trial`": partial(plan_trial, *data, subjects),
        }
        columns[f"{len(results.qc)} scans"] = {name: f"{seconds(call):.2f} s" for name, call in calls.items()}
    header("", *columns)
    print_rows(columns)


if __name__ == "__main__":
    run_sections(images, commands, functions)
