"""The small experiments of Rowland et al. (2019) and Lyle et al. (2019).

Shapes, beside the usual ones: S states, O outcomes of an action, R runs, T steps. Tables are float64.
"""
