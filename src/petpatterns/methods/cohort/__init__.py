"""Who was studied: the cohort by subgroup, and its outcomes."""

from petpatterns.methods.cohort.section import section
from petpatterns.methods.cohort.tables import summarise
from petpatterns.methods.contract import Method

METHOD = Method(section, summarise=summarise)
