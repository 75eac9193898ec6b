"""The roles, their prompts and reply types, and the code that runs them."""
