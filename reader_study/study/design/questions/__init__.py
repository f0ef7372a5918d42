"""What readers are asked: each question, the form of them all, and what follows from answers."""
