"""The dialects that ship with turntrace, one in each file. They use nothing that another package's could not."""
