"""Cluster descriptions: distinguishing columns, typical members and composition."""
