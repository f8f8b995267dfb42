"""What every normal 95% interval shares."""

import numpy as np
from scipy.special import ndtri

from survlab.arrays import Floats

Z_95 = float(ndtri(0.975))


def log_log_limits(share: Floats, error: Floats) -> Floats:
    """Low and high (2, ...) of a `share`, from the standard error of its log(-log)."""
    with np.errstate(all="ignore"):
        power = np.exp(Z_95 * error)
        return np.array([share**power, share ** (1 / power)])
