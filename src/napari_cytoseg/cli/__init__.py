"""The `cytoseg` command. Heavy modules are imported inside each command, so that help is instant."""
