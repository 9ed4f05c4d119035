"""The base classes, genome mapping, file format and registry of controllers."""
