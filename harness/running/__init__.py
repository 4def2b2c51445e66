"""The runner's parts: skips, the cache, build folders, verdicts, history and shards."""
