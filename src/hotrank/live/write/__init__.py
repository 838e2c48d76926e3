"""Checking what a caller sends, and turning it into a change."""
