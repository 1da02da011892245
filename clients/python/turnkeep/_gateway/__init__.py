"""The gateway. Its logic is written once, as coroutines; `io` says how the blocking gateway runs them."""
