"""Descheduling policies, from Deckhouse's resources and upstream's files."""
