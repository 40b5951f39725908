"""Hydra's config groups, their typed schema, and the checks on a composed config."""
