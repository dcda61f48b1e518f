"""What the estimators share."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from steepest.api.estimators import inputs, state
from steepest.api.estimators.categories import Categories
from steepest.api.estimators.conversion import ConvertsInput
from steepest.api.estimators.labels import Labels
from steepest.api.estimators.pairing import require_same_order
from steepest.api.estimators.rows import Given
from steepest.arguments import require
from steepest.data.block import Array
from steepest.data.design import Design, column_names
from steepest.data.folds import FoldPlan
from steepest.errors import DataWarning
from steepest.families.metrics import Tally
from steepest.fitting import incremental
from steepest.fitting.online import Met
from steepest.fitting.origin import expanded
from steepest.fitting.outcome import Fit, Outcome
from steepest.fitting.prediction import Predictor, unlabelled
from steepest.fitting.recipe import Recipe
from steepest.fitting.solvers.descent import GradientDescent
from steepest.fitting.solvers.history import Trace
from steepest.fitting.solvers.state import WarmStart
from steepest.fitting.validation.curves import FoldError
from steepest.fitting.validation.plans import shuffled
from steepest.fitting.validation.search import fit_model
from steepest.inference.errors import ErrorOptions
from steepest.inference.joint import inference_class
from steepest.inference.summarising import summary_of
from steepest.inference.summary import Summary

_LEARNT = ("_fit", "_labels", "_categories")


class LinearModel(ConvertsInput):
    _kind: str
    _seen: incremental.Kept
    # scikit-learn reads parameters from a signature, so each estimator writes its own out.
    alpha: Any
    l1_ratio: Any
    degree: Any
    fit_intercept: bool
    standardize: bool
    solver: str | GradientDescent
    max_iter: int | None
    tol: float | str | None
    random_state: Any
    loss = "log"
    power: float | None = None
    link: str | None = None
    firth = positive = warm_start = False  # these also serve a pickle that is older than they are
    cv: Any = None
    scoring: Any = None
    # Where scikit-learn routes metadata, groups are for its splitter unless fit asks for them.
    __metadata_request__fit: ClassVar = {"groups": False}
    _candidate: Predictor | None = None  # set only while a scorer judges it

    intercept_: Any
    outcome_: Outcome
    trace_: Trace
    n_iter_: int
    n_features_in_: int
    feature_names_in_: Array

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    @property
    def penalty(self) -> str | None:
        """Name the penalty as scikit-learn does, so `SelectFromModel` keeps what a lasso keeps."""
        if not np.any(self.alpha):
            return None
        ratio = float(np.mean(getattr(self, "l1_ratio_", self.l1_ratio)))
        return {0.0: "l2", 1.0: "l1"}.get(ratio, "elasticnet")

    @property
    def coef_(self) -> Array:
        """Return the coefficients, one for each term."""
        # scikit-learn's selectors take coef_ to have an entry for each column, and offer no way to
        # say otherwise. If they find no coef_, they use feature_importances_.
        is_selector = (
            sys._getframe(1).f_globals.get("__name__") == "sklearn.feature_selection._base"
        )
        if "coef_" not in vars(self) or (
            is_selector and (np.max(self.degree_) > 1 or self._categories)
        ):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute 'coef_'")
        return vars(self)["coef_"]

    @coef_.setter
    def coef_(self, values: Array) -> None:
        self.__dict__["coef_"] = values

    @property
    def feature_importances_(self) -> Array:
        """Return, for each column, the root sum of squares of the coefficients of its terms."""
        squares = (np.atleast_2d(self.coef_) ** 2).sum(axis=0)
        sums = np.zeros(self.n_features_in_)
        owners = [j for j, _ in self._sources] or range(self.n_features_in_)
        for square, terms in zip(squares, self._fit.features.factors()):
            sums[list({owners[k] for k in terms})] += square
        return np.sqrt(sums)

    @property
    def term_names_(self) -> list[str]:
        """Return what each coefficient multiplies, such as "area", "town=Oak" or "x0^2"."""
        return self._fit.features.names(column_names(self._names, self._fit.features.n_columns))

    def set_params(self, **params: Any) -> Self:
        """Set parameters. `solver__batch_size` and its kin also reach a solver given by name."""
        if any(name.startswith("solver__") for name in params):
            solver = params.get("solver", self.solver)
            named = Recipe(self._kind, solver=solver).descent if isinstance(solver, str) else None
            params["solver"] = named or clone(solver, safe=False)
        super().set_params(**params)
        return self

    def __getstate__(self) -> state.Data:
        return state.to_data(self.__dict__)

    def __setstate__(self, data: state.Data) -> None:
        data = state.upgraded(data)
        if data["learnt"]:
            fit, self._labels, self._seen = state.learnt_from(data["learnt"])
            self._show(fit)
        if data.get("categories"):
            self._categories = Categories(**data["categories"])
        self.__dict__.update(data["attributes"])  # last, since coef_ may have been set by hand

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        validation: Any = None,
        *,
        groups: Any = None,
    ) -> Self:
        """Fit the model. `validation` is (X, y), whose loss is traced and can stop a descent.

        Rows with the same value in `groups` are held out together when alpha is chosen.
        """
        return self._fit_all(X, Given(y, sample_weight), validation, groups)

    def _fit_all(self, X: Any, given: Given, validation: Any, groups: Any) -> Self:
        recipe = self._recipe()
        draft = self._draft()  # the model itself changes only once the fit has succeeded
        design, fold_error = draft._with_folds(
            draft._design(X, given, recipe, learn=True), recipe, X, given, groups
        )
        watched = None
        if validation is not None:
            length, wanted = (2, "a pair (X, y)") if given.offset is None else (3, "(X, y, offset)")
            usable = isinstance(validation, tuple | list) and len(validation) == length
            require(usable, "validation", type(validation), wanted)
            watched = draft._design(
                validation[0], Given(validation[1], None, *validation[2:]), recipe
            )
        if not recipe.searches:
            design = expanded(design, recipe)
        start = self._earlier_weights(design, recipe)
        if start and (descent := recipe.descent):
            recipe = replace(recipe, solver=replace(descent, init=start.weights))
        fit = fit_model(
            design, recipe, watched, draft._labels.names, fold_error=fold_error, start=start
        )
        if design.features == fit.features:
            draft._seen = incremental.kept_after(fit, design)
        return self._adopt(draft, fit)

    def _with_folds(
        self, design: Design, recipe: Recipe, X: Any, given: Given, groups: Any
    ) -> tuple[Design, FoldError | None]:
        if not recipe.searches:
            return design, None
        classifies = recipe.family.classifies
        if self.cv is None and self.scoring is None and groups is None:
            plan = FoldPlan(recipe.seed, classifies)
            weights_count = self._labels.weights is None
            return design.over(shuffled(design.inputs, plan, weights_count).source), None
        from steepest.api.estimators import splitters

        require_same_order(X=X, y=given.y, groups=groups)
        split = splitters.listed_splits(self.cv, X, given.y, groups, classifies, recipe.seed)
        fold_error = self.scoring and splitters.error_by_scorer(
            self.scoring, split, X, given, self._holding
        )
        return design.over(splitters.numbered(design.inputs, split)), fold_error

    def _holding(self, candidate: Predictor) -> Self:
        other = object.__new__(type(self))
        other.__dict__.update(vars(self), _candidate=candidate)
        other._show_weights(candidate.weights)
        return other

    def _earlier_weights(self, design: Design, recipe: Recipe) -> WarmStart | None:
        """Return the weights for `warm_start`, if the last fit had the same terms and classes."""
        if not (self.warm_start and hasattr(self, "_fit")) or self._fit.features != design.features:
            return None
        weights = self._predictor.weights.copy()
        if len(weights) != (design.n_classes if design.n_classes > 2 else 1):
            return None
        weights[:, :-1] = weights[:, :-1].clip(0 if recipe.positive else -np.inf)
        weights[:, -1] *= recipe.fit_intercept
        return WarmStart(weights)

    def _summary(
        self, X: Any, given: Given, options: ErrorOptions, cluster: Any, level: float, margins: bool
    ) -> Summary:
        check_is_fitted(self)
        self._require_one_target()
        clusters = inputs.clusters_in(cluster)
        options = replace(options, clusters=list(clusters), class_weights=self._labels.weights)
        design = self._design(X, Given(*given[:3], *clusters.values()), self._fit.recipe)
        inference = inference_class(self._fit)(design, self._fit, self._labels.names, options)
        summary = summary_of(inference, level, margins)
        if self._fit.targets and not self._fit.targets.resembles(design.targets):
            doubt = (
                "These rows or weights are not those that were fitted, so the standard errors do "
                "not hold. Give summary the X, y, sample_weight and offset that fit was given."
            )
            warnings.warn(doubt, DataWarning, stacklevel=3)
            summary.notes.append(doubt)
        return summary

    def _problem(self, X: Any, y: Any) -> tuple[Design, Recipe, list[str] | None]:
        """Return what `fit` would work on. A fitted model lends the options that it settled."""
        self._require_one_target()
        recipe, draft = self._recipe(), self._draft()
        if earlier := getattr(self, "_fit", None):
            settled = earlier.recipe
            recipe = replace(recipe, seed=settled.seed, shape=recipe.shape or settled.shape)
            if recipe.searches:
                recipe = recipe.settled_as(settled)
        design = draft._design(X, Given(y), recipe, learn=True)
        return draft._with_folds(design, recipe, X, Given(y), None)[0], recipe, draft._labels.names

    def _require_one_target(self) -> None:
        """Refuse a model of several targets. Only least squares can have more than one."""

    @property
    def _shape(self) -> float | None:
        """Return the family's own number, if it is a parameter of the estimator."""
        return self.power

    def _recipe(self) -> Recipe:
        jobs, seed = self.n_jobs, self.random_state
        usable = jobs is None or (isinstance(jobs, Integral) and jobs != 0)
        require(usable, "n_jobs", jobs, "None or a whole number other than 0")
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31)
        solver = replace(self.solver) if isinstance(self.solver, GradientDescent) else self.solver
        shared = ("loss", "alpha", "l1_ratio", "degree", "fit_intercept", "standardize", "tol")
        options = {name: getattr(self, name) for name in (*shared, "max_iter", "positive", "link")}
        return Recipe(
            self._kind, solver=solver, seed=seed, shape=self._shape, firth=self.firth, **options
        )

    def _draft(self) -> Self:
        draft = object.__new__(type(self))
        learnt = [name for name in vars(self) if name.endswith("_") or name in _LEARNT]
        draft.__dict__.update({k: v for k, v in vars(self).items() if k not in learnt})
        draft._seen = None
        return draft

    def _adopt(self, draft: Self, fit: Fit) -> Self:
        for note in fit.warnings:
            warnings.warn(note.warning(), stacklevel=4)
        self.__dict__.clear()
        self.__dict__.update(vars(draft))
        self._show(fit)
        return self

    def _show(self, fit: Fit) -> None:
        """Set the public attributes."""
        self._fit = fit
        self._show_weights(fit.plain_weights)
        self.outcome_, self.trace_, self.n_iter_ = fit.outcome, fit.plain_trace, max(1, fit.n_iter)
        self.alpha_, self.degree_ = float(fit.recipe.alpha), int(fit.recipe.degree)
        self.l1_ratio_ = float(fit.recipe.l1_ratio)
        if fit.recipe.family.estimates_shape:
            setattr(self, f"{fit.recipe.family.shape_name}_", fit.recipe.shape)
        self.cv_curves_ = {curve.option: curve for curve in fit.curves}

    def _show_weights(self, weights: Array) -> None:
        # An online step must not cost a copy of every weight.
        coefficients = weights[:, :-1] if isinstance(self._seen, Met) else weights[:, :-1].copy()
        self.coef_, self.intercept_ = coefficients, weights[:, -1].copy()
        if self._labels.classes is None:
            self.coef_, self.intercept_ = self.coef_[0], self.intercept_[0]
        else:
            self.classes_ = self._labels.classes

    @property
    def _predictor(self) -> Predictor:
        if self._candidate:
            return self._candidate
        if not hasattr(self, "coef_"):  # scikit-learn's test takes as long as a small prediction
            check_is_fitted(self)
        weights = np.column_stack([np.atleast_2d(self.coef_), np.atleast_1d(self.intercept_)])
        if np.array_equal(weights, self._fit.plain_weights):
            return self._fit.predictor
        return replace(self._fit.predictor, weights=weights, origin=())  # they were set by hand

    def _apply(self, X: Any, finish: Callable[[Any, Array], Array], offset: Any = None) -> Any:
        """Return finish(family, scores), at once or, for a Dask collection, lazily."""
        predictor = self._predictor
        self._require_offset(offset)
        require_same_order(X=X, offset=offset)
        X = self._matrix(X)
        if inputs.is_dask(X):
            from steepest.api.estimators.distributed import lazily

            finish_scores = partial(finish, predictor.family)
            return lazily(X, offset, predictor, finish_scores, self._names, self._encoder(False))
        rows = unlabelled(X, inputs.as_offset(offset, X.shape[0]))
        return finish(predictor.family, predictor.scores(rows, self._names, self.n_jobs))

    def _tally(self, X: Any, given: Given) -> Tally:
        """Tally the model against a baseline fitted to these rows, without class weights."""
        self._require_one_target()
        predictor = self._predictor
        labels = Labels(self._labels.classes)
        source = self._rows(X, given).source(partial(labels.encode, predictor.family))
        baseline = predictor.family.baseline(Design(source, len(labels.names or ())))
        tally: Tally = source.total(partial(predictor.tally, baseline))
        return tally
