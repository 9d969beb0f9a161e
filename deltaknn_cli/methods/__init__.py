"""Every way of predicting a label, each a `Classifier`."""
