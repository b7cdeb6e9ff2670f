"""One module for each command, named as the command is, with a `click.Command` called `command`."""
