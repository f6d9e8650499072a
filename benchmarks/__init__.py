"""Timings of forecog, alone and beside its peers."""
