"""The host side of a fit: presets, scaling, selection and the driver loop."""
