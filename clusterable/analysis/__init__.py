"""From draws to diagnostics, coherence, certificates and the verdict."""
