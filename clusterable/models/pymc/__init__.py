"""PyMC integration: label variables and extraction of a model's target distribution."""
