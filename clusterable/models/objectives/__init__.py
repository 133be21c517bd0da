"""One module per objective: its energy, and the function that builds its PyMC model."""
