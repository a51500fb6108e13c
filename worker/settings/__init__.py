"""What an operator can set, and how it is read from YAML and the environment."""
