"""Renderings of results. They never judge."""
