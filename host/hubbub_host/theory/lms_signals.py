"""The nodes' signals in a logged run: as they were generated, or estimated from a file's rows."""

import numpy as np
from scipy.sparse import csr_array

from hubbub_host.base.arrays import Floats, Ints
from hubbub_host.base.whitening import whiten
from hubbub_host.runlog.log import RunLog
from hubbub_host.theory.lms import Signals

_NUMBERS_MAX = 2_000_000  # Of a larger file, a fair draw of rows is read.
_SURE = 4  # Standard errors, before a broken assumption is named.


def signals_of(log: RunLog, group: list[int]) -> tuple[Signals, Floats, list[str]]:
    """The group's signals, the weights that they follow at first, and the assumptions that they break."""
    meta = log.meta
    if meta.model is None:
        return _from_rows(log, group)
    truth = log.true_weights.array(1)[0, 1:]
    given = [np.array(meta.model[key])[group] for key in ("power", "correlation", "noise_variance")]
    return Signals.generated(len(truth), given[0], given[1], given[2], meta.intercept), truth, []


def _from_rows(log: RunLog, group: list[int]) -> tuple[Signals, Floats, list[str]]:
    """A node's noise is what the least-squares fit of the whole group's rows leaves of its values."""
    meta = log.meta
    stride = 1 + log.samples.last_number * (3 + len(meta.regressor_names)) // _NUMBERS_MAX
    rows = log.samples.thinned(stride)
    rows = rows[np.isin(rows[:, 1], group)]
    rows = rows[np.argsort(rows[:, 1], kind="stable")]
    node, values, regressors = np.searchsorted(group, rows[:, 1]), rows[:, 2], rows[:, 3:]
    whitening = whiten(regressors, meta.intercept)
    white = whitening.apply(regressors)
    fit = white.T @ values / len(values)
    errors = values - white @ fit
    sizes = np.bincount(node, minlength=len(group))
    means = csr_array((1 / sizes[node], (node, np.arange(len(node)))), shape=(len(group), len(node)))
    covariance = np.stack([means @ (regressors * column[:, None]) for column in regressors.T], axis=1)
    signals = Signals(covariance, np.asarray(means @ errors**2), np.asarray(means @ regressors))
    caveats = [
        "Each node's covariance and noise are estimated from its rows; deviations are from the least-squares fit."
    ]
    return signals, whitening.to_raw @ fit, caveats + _broken(node, white, errors, means, sizes)


def _broken(node: Ints, white: Floats, errors: Floats, means: csr_array, sizes: Ints) -> list[str]:
    caveats = []
    gradients = white * errors[:, None]
    own = means @ gradients
    scatter = gradients - own[node]
    spread = float(np.sum(scatter**2))
    if not spread or sizes.min() < 2 * white.shape[1]:
        return ["Some nodes have too few distinct rows for that."]
    chance = 1 / np.sqrt(len(node))
    # Were one model right everywhere, each node's mean gradient would be chance alone, and this ratio 1.
    if sizes @ np.sum(own**2, axis=1) / (spread / len(node)) / len(sizes) > 1 + _SURE * np.sqrt(2 / len(sizes)):
        caveats.append(
            "The nodes' rows do not follow one model, so each pulls the weights its own way: expect a larger error."
        )
    follows = node[1:] == node[:-1]
    memory = float(np.sum(scatter[1:][follows] * scatter[:-1][follows])) / spread
    if abs(memory) > max(0.2, _SURE * chance):
        caveats.append(f"A node's successive rows are correlated ({memory:.2f}), but theory takes them as independent.")
    centred = white - (means @ white)[node]
    variances = means @ centred**2
    varying = variances[node] > 1e-12
    kurtosis = float(np.mean((centred[varying] ** 2 / variances[node][varying]) ** 2)) if varying.any() else 3.0
    if kurtosis > 4.5:
        caveats.append(
            f"The regressors have heavy tails (kurtosis {kurtosis:.1f}, not 3), so large steps do worse than predicted."
        )
    return caveats
