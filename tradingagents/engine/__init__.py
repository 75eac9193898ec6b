"""One step of the engine, with a module for each stage."""
