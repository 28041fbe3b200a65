"""Networks for the MAX7800x in its vendor's form: a YAML description and a checkpoint."""
