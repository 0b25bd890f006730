"""What contributors run, and the wheel leaves out."""
