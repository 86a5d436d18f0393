"""What several models share: cases, counts, text features and calibration."""
