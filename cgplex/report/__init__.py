"""Pictures of a pipeline and its results: graphs, overlays, contact sheets and the HTML report."""
