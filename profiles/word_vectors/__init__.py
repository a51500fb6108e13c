"""What goes into the table of word vectors."""
