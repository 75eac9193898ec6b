"""The persistent job queue and the daily schedule."""
