"""The plugins that come with the core. They are written as anyone else's are."""
