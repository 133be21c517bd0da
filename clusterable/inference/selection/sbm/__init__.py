"""`learn_sbm`: method selection, the fitted block model, and posterior sampling."""
