"""The likelihood of a cohort's specific binding, in a few dimensions, with its gradient.

A scan is Σ mode × exp(rate × pace × (true duration at the first scan + time since)). True duration and pace
are summed out on a grid. Given them, a subject's scans are Gaussian: they share a gain and an offset in
proportion to the signal, and each has noise of constant size.

Arrays run visits × dimensions × subjects × nodes, so that the long axes are contiguous.
"""

from dataclasses import dataclass, fields, replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from petpatterns.core.image import Array

_MOST_GROWTH = 25.0  # e-folds, which only a node far before every scan reaches


@dataclass(frozen=True)
class Parameters:
    """A gradient has the same fields, each with a last axis of subjects."""

    rates: Array  # the slowest, then the log of minus each other one
    modes: Array  # rank × dimensions, at the visits' origin
    background: Array  # a constant pattern that the floor missed, in every dimension but the first
    log_noise: Array  # dimensions: the variance of a scan
    log_offset: Array  # dimensions: that of a subject's offset, for a signal of 1
    log_gain: Array  # the variance of a subject's gain
    log_onset_sd: Array
    log_pace_sd: Array
    effects: Array  # of each covariate on log binding
    arms: Array  # none, or the log ratio of paces between visits, then each arm's log pace before them

    @property
    def per_year(self) -> Array:
        return np.append(self.rates[0], -np.exp(self.rates[1:]))

    def flat(self, *last: int) -> Array:
        return np.concatenate([getattr(self, field.name).reshape(-1, *last) for field in fields(self)])

    def with_flat(self, vector: Array) -> "Parameters":
        parts, start = {}, 0
        for name, old in vars(self).items():
            parts[name], start = vector[start : start + old.size].reshape(old.shape), start + old.size
        return Parameters(**parts)


@dataclass(frozen=True)
class Visits:
    """Padded to the most visits that anyone has, with zeros."""

    points: Array  # visits × dimensions × subjects
    seen: Array  # visits × subjects: 1 or 0
    since: Array  # visits × subjects: years since the first
    covariates: Array  # columns × visits × subjects
    reported: Array  # subjects: the duration at the first
    arm: Array  # subjects: 0 or 1
    origin: float

    def of(self, subjects: Array | slice) -> "Visits":
        arrays = {name: value for name, value in vars(self).items() if name != "origin"}
        return replace(self, **{name: value[..., subjects] for name, value in arrays.items()})


class Grid(NamedTuple):
    durations: Array  # subjects × nodes
    edges: Array  # subjects × (nodes + 1): each node's cell, less the reported duration
    density: Array  # subjects × nodes: of true durations in the cohort
    paces: Array  # nodes, in SDs of log pace

    def of(self, subjects: Array | slice) -> "Grid":
        return Grid(self.durations[subjects], self.edges[subjects], self.density[subjects], self.paces)


class Nodes:
    """Each subject's log density at each pair of true duration and pace."""

    def __init__(self, theta: Parameters, visits: Visits, durations: Array, paces: Array) -> None:
        self.theta, self.visits = theta, visits
        self.log_pace = np.tile(np.exp(theta.log_pace_sd) * paces, durations.shape[1])
        self.duration = np.repeat(durations, len(paces), axis=1)
        before, between = arm_paces(theta, visits)
        self.before = self.duration * np.exp(self.log_pace) * before[:, None]
        self.between = (visits.since * between)[..., None] * np.exp(self.log_pace)
        self.time = self.before + self.between - visits.origin
        self.decay = decays(theta, self.time, scales(theta, visits)[..., None])
        self.mean = mean = mixed(theta.modes.T, self.decay)
        self.size = size = mean[:, 0]

        # Sherman-Morrison twice: for each dimension's offset, then for the gain that they share.
        self.noise, self.offset = (np.exp(log)[:, None, None] for log in (theta.log_noise, theta.log_offset))
        self.gain, self.count = np.exp(theta.log_gain), visits.seen.sum(axis=0)[:, None]
        self.energy = np.einsum("vsn,vsn->sn", size, size)
        self.total = self.noise + self.offset * self.energy
        residual = without_background(theta, visits)[..., None] - mean
        self.weighted_mean, self.mean_on_size = self._solved(mean)
        self.weighted, self.on_size = self._solved(residual)
        self.length = np.einsum("vdsn,vdsn->sn", mean, self.weighted_mean)
        self.overlap = np.einsum("vdsn,vdsn->sn", residual, self.weighted_mean)
        self.shrink = self.gain / (1 + self.gain * self.length)
        self.own_gain = self.shrink * self.overlap
        distance = np.einsum("vdsn,vdsn->sn", residual, self.weighted) - self.own_gain * self.overlap
        spread = np.log(self.total.prod(axis=0) * (1 + self.gain * self.length))
        self.log_density = -(distance + spread + (self.count - 1) * theta.log_noise.sum()) / 2

    def _solved(self, values: Array) -> tuple[Array, Array]:
        """The values over their covariance without the gain, and the product of that with the size."""
        on_size = np.einsum("vdsn,vsn->dsn", values, self.size) / self.total
        solved = self.size[:, None] * (-self.offset * on_size)
        solved += values
        solved *= 1 / self.noise
        return solved, on_size

    def gradient(self, weights: Array) -> Parameters:
        """Of each subject's log density, averaged over the nodes with these weights."""
        theta, visits, shrink, along = self.theta, self.visits, self.shrink, self.weighted_mean
        alpha, on_size = (
            self.weighted - self.own_gain * along,
            self.on_size - self.own_gain * self.mean_on_size,
        )
        pull = alpha * (weights * (1 + self.own_gain))
        pull -= along * (weights * shrink)
        pull[:, 0] += weights * (
            np.einsum("vdsn,dsn->vsn", alpha, self.offset * on_size)
            + np.einsum("vdsn,dsn->vsn", along, self.offset * self.mean_on_size) * shrink
            - self.size * (self.offset / self.total).sum(axis=0)
        )
        by_mode = mixed(theta.modes, pull) * self.decay
        by_time = mixed(theta.per_year[None], by_mode)[:, 0]
        before, between = (by_time.sum(axis=0) * self.before), np.einsum("vsn,vsn->sn", by_time, self.between)

        def averaged(values: Array) -> Array:
            return np.einsum("...sn,sn->...s", values, weights)

        squares = np.einsum("vdsn,vdsn->dsn", alpha, alpha) + shrink * np.einsum(
            "vdsn,vdsn->dsn", along, along
        )
        offset = self.offset * (on_size**2 + shrink * self.mean_on_size**2 - self.energy / self.total)
        arms = [
            between.sum(axis=1) * (visits.arm - 0.5),
            *(before.sum(axis=1) * [1 - visits.arm, visits.arm]),
        ]
        return Parameters(
            rates=np.einsum("vksn,vsn->ks", by_mode, self.time) * np.append(1, theta.per_year[1:])[:, None],
            modes=np.einsum("vksn,vdsn->kds", self.decay, pull),
            background=np.einsum("vdsn,sn->ds", alpha[:, 1:], weights),
            log_noise=averaged(self.noise * (squares - 1 / self.total) - self.count + 1) / 2,
            log_offset=averaged(offset) / 2,
            log_gain=averaged(self.own_gain**2 / self.gain - shrink * self.length) / 2,
            log_onset_sd=np.zeros(len(weights)),
            log_pace_sd=(before + between) @ self.log_pace,
            effects=np.einsum("cvs,vs->cs", visits.covariates, by_mode.sum(axis=(1, 3))),
            arms=np.array(arms)[: theta.arms.size],
        )


def mixed(matrix: Array, values: Array) -> Array:
    """The matrix applied along the second axis."""
    return (matrix @ values.reshape(*values.shape[:2], -1)).reshape(len(values), -1, *values.shape[2:])


def decays(theta: Parameters, time: Array, scale: Array) -> Array:
    """Visits × rank × subjects × nodes."""
    return np.exp(np.minimum(theta.per_year[:, None, None] * time[:, None], _MOST_GROWTH)) * scale[:, None]


def scales(theta: Parameters, visits: Visits) -> Array:
    return visits.seen * np.exp(np.einsum("c,cvs->vs", theta.effects, visits.covariates))


def without_background(theta: Parameters, visits: Visits) -> Array:
    return visits.points - np.append(0, theta.background)[:, None] * visits.seen[:, None]


def arm_paces(theta: Parameters, visits: Visits) -> tuple[Array, Array]:
    """Before the first scan, and between visits. A treatment may begin at either."""
    if not theta.arms.size:
        return np.ones(len(visits.arm)), np.ones(len(visits.arm))
    return np.exp(theta.arms[1 + visits.arm]), np.exp(theta.arms[0] * (visits.arm - 0.5))


def normal_weights(sds: Array) -> Array:
    return np.exp(-(sds**2) / 2) / np.exp(-(sds**2) / 2).sum()


def posterior(theta: Parameters, visits: Visits, grid: Grid) -> tuple[Nodes, Array, Array, Array]:
    """The nodes, their weights, each subject's log-likelihood, and its slope in the log onset SD."""
    ends = grid.edges / np.exp(theta.log_onset_sd)
    cells = np.diff(ndtr(ends)) + 1e-12
    slopes = -np.diff(ends * np.exp(-(ends**2) / 2)) / np.sqrt(2 * np.pi) / cells
    prior = cells * grid.density / (cells * grid.density).sum(axis=1, keepdims=True)
    nodes = Nodes(theta, visits, grid.durations, grid.paces)
    peak = nodes.log_density.max(axis=1, keepdims=True)
    weights = np.exp(nodes.log_density - peak).reshape(*prior.shape, -1)
    weights *= prior[:, :, None] * normal_weights(grid.paces)
    total = weights.sum(axis=(1, 2))
    weights /= total[:, None, None]
    slope = ((weights.sum(axis=2) - prior) * slopes).sum(axis=1)
    return nodes, weights.reshape(len(prior), -1), peak[:, 0] + np.log(total), slope


def batches(visits: Visits, n_nodes: int) -> list[slice]:
    """So many subjects at a time that the arrays stay in the processor's cache."""
    step = max(2**16 // (visits.points[..., 0].size * n_nodes), 1)
    return [slice(start, start + step) for start in range(0, len(visits.reported), step)]


def scores(theta: Parameters, visits: Visits, grid: Grid) -> tuple[Array, Array]:
    """Each subject's log-likelihood, and its gradient as parameters × subjects."""
    values, gradients = [], []
    for part in batches(visits, grid.durations.shape[1] * len(grid.paces)):
        nodes, weights, value, slope = posterior(theta, visits.of(part), grid.of(part))
        values.append(value)
        gradients.append(replace(nodes.gradient(weights), log_onset_sd=slope).flat(len(value)))
    return np.concatenate(values), np.concatenate(gradients, axis=1)
