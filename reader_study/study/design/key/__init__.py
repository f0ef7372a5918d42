"""What is known of each case before anyone reads it: its truth, and the model's advice."""
