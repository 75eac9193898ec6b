"""The pages of the web app. Each module has a `router`, which `create_app` includes."""
