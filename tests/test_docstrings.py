import doctest

import pandas as pd

import petpatterns
from petpatterns.results.stored import Results


def test_every_public_name_has_an_example_that_runs(own_study, monkeypatch):
    monkeypatch.chdir(own_study)
    pd.read_csv("scans.csv")[-1:].to_csv("new.csv", index=False)
    names = {name: getattr(petpatterns, name) for name in petpatterns.__all__}
    for name, public in (names | {"Results": Results}).items():
        if name.endswith("Error"):
            continue
        runner = doctest.DocTestRunner()
        for test in doctest.DocTestFinder().find(public, globs=names):
            runner.run(test)
        assert runner.tries and not runner.failures, name
