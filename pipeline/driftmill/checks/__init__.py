"""Finds what would make a score mislead: leaks, clocks, ids, sorted or misspelled classes, misread values.

It only warns. Nothing here changes what a learner sees.
"""
