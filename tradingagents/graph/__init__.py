"""The LangGraph workflow and its state."""
