"""The command line and the web app: thin calls into the other packages."""
