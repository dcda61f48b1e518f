"""From rows and a recipe to weights and a verdict.

`fit` runs one solver on one objective. The loops around it choose a shape, a penalty or fixed
effects.
"""
