"""How well a model does on labelled examples: the figures, and a page that shows them."""
