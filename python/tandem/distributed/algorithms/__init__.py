"""Ways for gradients to travel."""
