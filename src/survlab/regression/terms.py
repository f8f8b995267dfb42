"""From preprocessed features to a regression's design matrix."""

from dataclasses import dataclass, field

import numpy as np

from survlab.arrays import Floats, Ints
from survlab.regression.splines import natural_spline
from survlab.savable import Savable


@dataclass(frozen=True, eq=False)
class Terms(Savable):
    """Features (n, d) to a design (n, q): some of them, then splines' curved terms, then products.

    The first two kinds are the factors that a product may multiply.
    """

    columns: Ints  # of the features, ascending
    knots: dict[int, Floats] = field(default_factory=dict)  # by feature, on its encoded scale
    products: Ints = field(default_factory=lambda: np.empty((0, 2), np.intp))  # of two factors

    @property
    def is_plain(self) -> bool:
        return not self.knots and not len(self.products)

    @property
    def features(self) -> Ints:
        """The feature that each factor is made of."""
        curved = [feature for feature, knots in self.knots.items() for _ in knots[2:]]
        return np.append(self.columns, np.array(curved, np.intp))

    def __len__(self) -> int:
        return len(self.features) + len(self.products)

    def __call__(self, x: Floats) -> Floats:
        chosen = x if len(self.columns) == x.shape[1] else x[:, self.columns]
        if self.is_plain:
            return chosen
        curved = [natural_spline(x[:, feature], knots) for feature, knots in self.knots.items()]
        factors, (left, right) = np.hstack([chosen, *curved]), self.products.T
        return np.hstack([factors, factors[:, left] * factors[:, right]])

    def in_raw_units(self, centre: Floats, scale: Floats) -> tuple[Floats, Floats]:
        """The matrix (q, q) and offset (q,) for which design = raw design @ matrix + offset.

        A feature is (raw - `centre`) / `scale`, each (d,). The raw design has the same terms, of
        raw values and knots, so its coefficients are matrix @ the design's.
        """
        slope, factors = 1 / scale[self.features], len(self.features)
        offset = -centre[self.features] * slope
        offset[len(self.columns) :] = 0  # a curved term moves with its knots
        (left, right), products = self.products.T, factors + np.arange(len(self.products))
        matrix = np.diag(np.append(slope, slope[left] * slope[right]))
        matrix[left, products] = slope[left] * offset[right]
        matrix[right, products] = slope[right] * offset[left]
        return matrix, np.append(offset, offset[left] * offset[right])
