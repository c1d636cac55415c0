"""The search for a sum of evidence. Start at `search`, then `growth` and `refinement`."""
