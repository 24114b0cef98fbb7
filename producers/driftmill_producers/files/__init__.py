"""Readers of the file types, each giving blocks of rows. `sources` puts them behind one door."""
