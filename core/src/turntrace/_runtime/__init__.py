"""What all the spans of a process share: the configuration, the providers, and the table of open spans."""
