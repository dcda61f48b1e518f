"""Names a model's terms as a reader would: with baselines, and with the file's own titles."""

from __future__ import annotations

import numpy as np

from steepest.formula.interactions import FormulaEncoder
from steepest.formula.terms.base import Term
from steepest.table.stored.schema import Saved


def title_of(saved: Saved, column: str) -> str:
    """Return a column's title in its file, unless it has none or shares it with another."""
    title = saved.titles.get(column, column)
    return title if list(saved.titles.values()).count(title) == 1 else column


def coefficient_titles(saved: Saved) -> dict[str, str]:
    """Map the names of the coefficients to those that a table shows."""
    encoder, titles = saved.encoder, {}
    if saved.degree > 1:
        return {}
    if isinstance(encoder, FormulaEncoder):
        by_product = zip(encoder.members, encoder.products, encoder.places_by_product())
        for title, factors, places in by_product:
            terms = list(map(encoder.term_of, factors))
            if title in encoder.effects:
                continue
            own = [_titles(saved, term, len(terms) == 1) for term in terms]
            for columns, j in np.ndenumerate(places):
                if j >= 0:
                    titles[encoder.names[j]] = " × ".join(t[k] for t, k in zip(own, columns))
    else:
        for term in encoder.terms:
            names = (encoder.names[j] for j in encoder.groups[term.name])
            titles |= dict(zip(names, _titles(saved, term, True)))
    if len(saved.scores) == 1:
        return titles
    classes = saved.target.classes or ()
    return {f"{k}: {name}": f"{k}: {title}" for k in classes for name, title in titles.items()}


def _titles(saved: Saved, term: Term, with_baseline: bool) -> list[str]:
    title, titles = title_of(saved, term.name), []
    has_baseline = with_baseline and len(term.labels) > len(term.own_names)
    for name in term.names:
        if title != term.name and name == term.name:
            name = title
        elif title != term.name and name.startswith(f"{term.name}="):
            name = f"{title}: {name[len(term.name) + 1 :]}"
        titles.append(f"{name} (vs {term.labels[0]})" if has_baseline else name)
    return titles
