"""Fitted functions f(z) = b + Σⱼ cⱼ·φⱼ(z), with a column of coefficients for each output."""
