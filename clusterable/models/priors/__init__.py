"""Label priors: link constraints, partition priors, normalizers and initial labels."""
