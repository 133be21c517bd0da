"""Model selection, which runs samplers to choose a model's form."""
