"""The one trainer that every agent shares, and the life of a run around it."""
