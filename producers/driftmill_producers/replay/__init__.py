"""Plays a file onto a pipeline's topics, and plays the part of its labeller."""
