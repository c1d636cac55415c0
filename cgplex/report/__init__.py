"""Pictures of a model and its results: graphs, overlays, contact sheets and the HTML report."""
