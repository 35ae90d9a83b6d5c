"""The training recipe of the `spotter` detector family."""
