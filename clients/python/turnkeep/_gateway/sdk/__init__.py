"""The gateway as Python programs use it: the edge at which JSON becomes the `openai` SDK's objects."""
