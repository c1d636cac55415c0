"""Files and arrays to calibrated planes."""
