"""The default method: profiles that are trained to tell the labels apart, compared by cosine."""
