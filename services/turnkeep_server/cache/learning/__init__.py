"""Learns from misses when a cached answer may be reused. docs/learning.md describes the method.

On a lookup, `groups` describes the best candidate and a pool's `standing` says whether to serve it. After a
Store, a `lesson` has the `judge` compare the answers, links entries, and adds to the pool's `evidence`.
"""
