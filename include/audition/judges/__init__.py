"""The models that score replies: character judges and safety classifiers, and their calibration."""
