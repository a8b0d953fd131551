"""The sets in which a distribution's parameters and values must lie."""

import operator
from functools import partial
from math import inf
from typing import Any

from tandem import Tensor
from tandem._missing import missing_from

__getattr__ = missing_from(__name__)
dependent_property = property


class Constraint:
    """A set of events, each of `event_dim` dimensions."""

    is_discrete, event_dim = False, 0

    def check(self, value: Tensor) -> Tensor:
        """Whether each event of `value` is in the set."""
        raise NotImplementedError(f"{type(self).__name__} defines no check()")


class independent(Constraint):
    """Takes more dimensions into the events of another constraint."""

    def __init__(self, base_constraint: Constraint, reinterpreted_batch_ndims: int) -> None:
        self.base_constraint, self.is_discrete = base_constraint, base_constraint.is_discrete
        self.reinterpreted_batch_ndims = reinterpreted_batch_ndims
        self.event_dim = base_constraint.event_dim + reinterpreted_batch_ndims

    def check(self, value: Tensor) -> Tensor:
        each, count = self.base_constraint.check(value), self.reinterpreted_batch_ndims
        return each.flatten(-count).all(-1) if count else each


class interval(Constraint):
    """The numbers between two bounds, which are included unless a keyword says otherwise."""

    def __init__(self, lower_bound: Any, upper_bound: Any = inf, **how: Any) -> None:
        self.lower_bound, self.upper_bound = lower_bound, upper_bound
        self._above, self._below = how.get("above", operator.ge), how.get("below", operator.le)
        self.is_discrete = how.get("is_discrete", False)

    def check(self, value: Tensor) -> Tensor:
        inside: Tensor = self._above(value, self.lower_bound) & self._below(value, self.upper_bound)
        return inside & (value % 1 == 0) if self.is_discrete else inside


class _Test(Constraint):
    def __init__(self, event_dim: int, test: Any) -> None:
        vars(self).update(event_dim=event_dim, check=test)


greater_than, greater_than_eq = partial(interval, above=operator.gt), interval
less_than = partial(interval, -inf, below=operator.lt)
half_open_interval = partial(interval, below=operator.lt)
integer_interval = partial(interval, is_discrete=True)
real, positive, nonnegative = interval(-inf), greater_than(0), interval(0)
unit_interval, real_vector = interval(0, 1), independent(real, 1)
boolean, nonnegative_integer = integer_interval(0, 1), integer_interval(0)
simplex = _Test(1, lambda x: (x >= 0).all(-1) & ((x.sum(-1) - 1).abs() < 1e-6))
one_hot = _Test(1, lambda x: boolean.check(x).all(-1) & (x.sum(-1) == 1))
lower_cholesky = _Test(2, lambda x: ((x == x.tril()).all(-1) & (x.diagonal(0, -2, -1) > 0)).all(-1))
