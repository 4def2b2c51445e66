"""From a failing test to a small one and a bug report: `crash`, then `shrink`, then `report`."""
