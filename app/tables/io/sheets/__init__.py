"""Workbooks. Calamine reads the cells; a module for each format adds what it does not tell."""
