"""Finite MDPs, and the rules that learn on them: what the propositions are about."""
