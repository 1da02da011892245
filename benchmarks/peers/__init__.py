"""Other projects' libraries, each timed inside a process of its own, as an application would hold it.

`process` and `lineup` run in Turnkeep's environment, and the other modules in the peers'.
"""
