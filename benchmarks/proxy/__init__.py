"""What the proxy adds to a call, beside LiteLLM, and how it holds many streams."""
