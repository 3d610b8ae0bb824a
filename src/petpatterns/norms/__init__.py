"""What is normal: the controls by age and sex, and each scanner's scale and resolution."""
