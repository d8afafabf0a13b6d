"""Calling the user's function: here, in local workers, or on a Dask cluster."""
