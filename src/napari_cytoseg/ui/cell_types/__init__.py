"""The Cell types dock: types taught by clicks, their gallery, and the counts."""
