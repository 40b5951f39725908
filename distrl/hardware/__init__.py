"""Devices, graph capture, and the sharing out of cores and memory."""
