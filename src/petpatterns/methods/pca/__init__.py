"""Principal components: the patterns in which subjects differ most."""

from petpatterns.methods.contract import Fitting, Method
from petpatterns.methods.pca.fit import PCAResult, fit
from petpatterns.methods.pca.matching import summarise
from petpatterns.methods.pca.section import section
from petpatterns.methods.pca.settings import PCASettings, defaults

METHOD = Method(section, Fitting(PCASettings, PCAResult, fit, defaults), summarise)
