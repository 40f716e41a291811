"""Builds Tern in several variants and runs its tests on each."""
