"""The verdict: replicate a search for gaps, take the consensus, test it, sample and decide."""
