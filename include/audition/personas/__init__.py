"""Who a model is asked to play, and what it is asked."""
