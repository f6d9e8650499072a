"""The user's map of columns: what it can say, its TOML file, and the draft that `forecog check` prints."""
