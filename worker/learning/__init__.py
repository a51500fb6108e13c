"""Learning across replicas: each model is a pure function of one ordered log, the journal."""
