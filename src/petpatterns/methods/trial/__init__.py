"""The size of a trial, with the regional mean or a voxel pattern as its endpoint."""

from petpatterns.methods.contract import Fitting, Method
from petpatterns.methods.trial.fit import TrialResult, fit, summarise
from petpatterns.methods.trial.section import section
from petpatterns.methods.trial.settings import TrialSettings, defaults

METHOD = Method(section, Fitting(TrialSettings, TrialResult, fit, defaults), summarise)
