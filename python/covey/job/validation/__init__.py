"""How well a model, or a clustering, predicts rows that it has not seen."""
