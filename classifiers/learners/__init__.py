"""The ways to fit a model to one split. A recipe's `method` names one of them."""
