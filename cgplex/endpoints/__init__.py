"""Endpoints turn planes into a mask, objects or classes. Every file here is found by itself."""

from cgplex.discovery import modules_of
from cgplex.endpoints.declaration import Endpoint, Fitted, Radii
from cgplex.endpoints.registry import ENDPOINTS, default_endpoint, endpoint, find_endpoint, serving

__all__ = [
    "ENDPOINTS",
    "Endpoint",
    "Fitted",
    "Radii",
    "default_endpoint",
    "endpoint",
    "find_endpoint",
    "serving",
]

modules_of(__name__)
