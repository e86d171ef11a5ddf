"""What studies, sweeps and advice share."""
